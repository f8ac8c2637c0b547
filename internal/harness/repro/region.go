package repro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
)

// A region is registered memory. In C it is memN, with mrN and keyN.
type region struct {
	number int
	name   string
	at     *endpoint
	len    int
	access ofi.Access
	// The times of its calls.
	opened, closed int
}

func (r *region) mem() string { return fmt.Sprint("mem", r.number) }
func (r *region) key() string { return fmt.Sprint("key", r.number) }

// A span is some bytes in a region, or beside it.
type span struct {
	region   *region
	from, to int
}

func (a span) covers(b span) bool { return a.region == b.region && a.from <= b.from && b.to <= a.to }
func (a span) meets(b span) bool  { return a.region == b.region && a.from < b.to && b.from < a.to }
func (r *region) whole() span     { return span{r, 0, r.len} }

// plus writes a pointer with an offset.
func plus(pointer string, offset int) string {
	switch {
	case offset < 0:
		return fmt.Sprintf("%s - %d", pointer, -offset)
	case offset > 0:
		return fmt.Sprintf("%s + %d", pointer, offset)
	}
	return pointer
}

// A look is when the target reads its own memory. Only a check gives it any code.
type look struct {
	span
	time int
}

// letters are the bytes of the puts and stores, in turn. A region starts as zeros.
const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

func (s *script) nextLetter() string {
	s.writes++
	return letters[(s.writes-1)%len(letters):][:1]
}

// region is nil if the endpoint has none of that name.
func (s *script) region(owner *endpoint, name string) *region {
	if i := slices.IndexFunc(s.regions, func(r *region) bool { return r.at == owner && r.name == name }); i >= 0 {
		return s.regions[i]
	}
	return nil
}

func (s *script) spanOf(owner *endpoint, step scenario.Step) (span, error) {
	r := s.region(owner, step.Region)
	if r == nil {
		return span{}, fmt.Errorf("a step names the region %q, which was not registered", step.Region)
	}
	return span{r, step.Offset, step.Offset + step.Len}, nil
}

func accessFlags(access ofi.Access) flags {
	return append(when(access&ofi.RemoteRead != 0, "FI_REMOTE_READ"), when(access&ofi.RemoteWrite != 0, "FI_REMOTE_WRITE")...)
}

func (s *script) register(e *endpoint, step scenario.Step) {
	r := &region{number: len(s.regions) + 1, name: step.Region, at: e, len: step.Len, access: ofi.Access(step.Access), closed: notEver}
	s.regions = append(s.regions, r)
	s.declare(fmt.Sprintf("struct fid_mr *mr%d", r.number))
	s.declare("uint64_t " + r.key())
	// These keys stay clear of those of local buffers.
	s.add("CALL(%s, fi_mr_reg(domain[%[1]s], %s, %d, %v, 0, %d, 0, &mr%d, NULL));", e.Name, r.mem(), r.len, accessFlags(r.access), 128+r.number, r.number)
	if step.Counter != "" {
		c := s.counter(e, step.Region)
		s.declare(fmt.Sprintf("struct fid_cntr *%s_cntr[PEERS]", c.name))
		s.add("CALL(%s, fi_cntr_open(domain[%[1]s], &cntr_attr, &%s, NULL));", e.Name, c.part("cntr"))
		s.add("CALL(%s, fi_mr_bind(mr%d, &%s->fid, FI_REMOTE_WRITE));", e.Name, r.number, c.part("cntr"))
	}
	if s.MRMode.Has("FI_MR_ENDPOINT") {
		s.add("if (infos[%s]->domain_attr->mr_mode & FI_MR_ENDPOINT)\n\tCALL(%[1]s, -(fi_mr_bind(mr%d, &ep[%[1]s]->fid, 0) || fi_mr_enable(mr%[2]d)));", e.Name, r.number)
	}
	r.opened = s.add("%s = TRY(%s, fi_mr_key(mr%d));", r.key(), e.Name, r.number)
}

// onRegion adds a deregister, a look or a store.
func (s *script) onRegion(e *endpoint, step scenario.Step) error {
	where, err := s.spanOf(e, step)
	switch {
	case err != nil:
		return err
	case step.Is(history.Deregister):
		where.region.closed = s.add("CALL(%s, fi_close(&mr%d->fid));", e.Name, where.region.number)
	case step.Is(history.Look):
		s.looks = append(s.looks, look{where, s.add("")})
	default:
		store := &op{Call: history.Call{Op: history.Store, Len: step.Len}, name: fmt.Sprint("store", len(s.stores)+1), span: where, letter: s.nextLetter()}
		statement := fmt.Sprintf("memset(%s, '%s', %d)", plus(where.region.mem(), where.from), store.letter, step.Len)
		if s.Forks {
			statement = fmt.Sprintf("TRY(%s, %s != NULL)", e.Name, statement)
		}
		store.posted = s.add("%s; /* %s */", statement, store.name)
		s.stores = append(s.stores, store)
	}
	return nil
}

// access adds a put, a get or an atomic.
func (s *script) access(call history.Call, step scenario.Step) error {
	where, err := s.spanOf(s.endpoint(call.Peer), step)
	if err != nil {
		return err
	}
	o := s.post(call)
	o.span, o.badKey = where, step.BadKey
	if o.Op == history.Put {
		o.letter = s.nextLetter()
	}
	return nil
}

func isAccess(o *op) bool { return o.Op == history.Put || o.Op == history.Get || isAtomic(o) }
func isAtomic(o *op) bool { return o.Op == history.Atomic }

func fetches(call history.Call) bool {
	return call.Op == history.Get || call.Op == history.Atomic && call.OneSided.Fn.Fetches()
}

// accessOf is callOf for a put, a get or an atomic.
func (s *script) accessOf(o *op, descriptor, peer string) string {
	key, data := o.region.key(), fmt.Sprintf("%#x", o.Data.Value)
	if o.badKey {
		key += " ^ 0x40"
	}
	list := func(parts ...string) string { return strings.Join(parts, ", ") }
	ep, target := "ep["+o.at.Name+"]", list(peer, fmt.Sprintf("AT(%s, %d)", o.region.mem(), o.from), key)
	switch function := Function(o.Call); {
	case isAtomic(o):
		fn, words := "FI_SUM", when(fetches(o.Call), fmt.Sprintf("WORD(%s, OLD, %s)", o.buf, descriptor))
		if o.OneSided.Fn == ofi.CompareSwap {
			fn, words = "FI_CSWAP", append([]string{fmt.Sprintf("WORD(%s, COMPARE, %s)", o.buf, descriptor)}, words...)
		}
		message := fmt.Sprintf("ATOMIC(%s)", list(fn, o.buf, descriptor, target, o.context()))
		return fmt.Sprintf("%s(%s, %v)", function, list(append([]string{ep, message}, words...)...), s.flagsOf(o.Call))
	case injected(o.Call):
		return fmt.Sprintf("%s(%s)", function, list(slices.Concat([]string{ep, o.buf, o.length()}, when(o.Data.Present, data), []string{target})...))
	case s.plain(o):
		return fmt.Sprintf("%s(%s)", strings.TrimSuffix(function, "msg"), list(ep, o.buf, o.length(), descriptor, target, o.context()))
	default:
		return fmt.Sprintf("%s(%s, RMA(%s), %v)", function, ep, list(o.buf, o.length(), descriptor, target, o.context(), data), s.flagsOf(o.Call))
	}
}

// noticed counts the notices with the put's data.
func (s *script) noticed(put *op) cond {
	alike := s.posts(func(o *op) bool { return o.Op == history.Put && o.Data == put.Data && o.peer == put.peer })
	if put.Op != history.Put || !put.Data.Present || len(alike) > 1 {
		return never
	}
	name := put.name + "_notices"
	if !slices.Contains(s.Variables, "int "+name) {
		s.declare("int " + name)
		s.onCompletion(guard(noticeOf(put), name+"++;"))
	}
	return is("%s", name)
}

var isNotice = all(is("c.flags & FI_REMOTE_WRITE"), success)

func noticeOf(put *op) cond {
	return all(isNotice, is("p == %s", put.peer.Name), is("c.data == %#x", put.Data.Value))
}

// awaited is the condition that ends a scenario's await.
func (s *script) awaited(e *endpoint, step scenario.Step) cond {
	switch {
	case step.Counter != "":
		c := s.counter(e, step.Counter)
		return is("(%s = TRY(%s, fi_cntr_read(%s))) >= %d", c.reading("value"), e.Name, c.part("cntr"), step.Value)
	case step.Context == 0:
		return some(each(s.posts(func(o *op) bool { return o.peer == e }), s.noticed)...)
	}
	return some(each(s.posts(func(o *op) bool { return o.at == e && o.Context == step.Context }), ended)...)
}

// orderNames are in the order of the bits of [ofi.Order].
var orderNames = strings.Fields("SAS SAW SAR WAS RAS RAR RAW WAR WAW RMA_RAR RMA_RAW RMA_WAR RMA_WAW ATOMIC_RAR ATOMIC_RAW ATOMIC_WAR ATOMIC_WAW")

// orderOf returns the bits that the scenario asked for and every endpoint was granted. A finding on order may rest on bits that came unasked.
func orderOf(c Case) ofi.Order {
	order := ofi.Order(c.Scenario.Endpoints[0].Order)
	if order == 0 && (c.Rule == "data-order" || c.Rule == "signal-order") {
		order = ofi.AllOrders
	}
	for _, call := range c.History.Calls {
		if call.Op == history.Open {
			order &= cmp.Or(call.Binding, &history.Binding{}).TxOrder.Value
		}
	}
	return order
}
