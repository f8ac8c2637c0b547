package explore

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// The moves that the one-sided protocols share. B is always the target.

const (
	// lent names the region through which B looks and stores.
	lent     = "lent"
	goodKey  = 1
	badKey   = 3
	anyRight = ofi.RemoteRead | ofi.RemoteWrite
)

// cellSize returns the bytes in a cell, which is what the profile moves in one step.
func (d *driver) cellSize() int {
	if d.strict {
		return calls.WordSize
	}
	return 1
}

// openRemote starts the one-sided model with these endpoints. A transfer has arrived once it is posted.
func (d *driver) openRemote(terms map[ofi.Addr]history.Terms) {
	d.outer = onesided.New(d.profile, &calls.Names{}, false)
	d.start, d.startLog.remote = d.outer.Core, &remoteLog{}
	d.startsAt = func(*history.Call) stage { return arrived }
	for _, name := range slices.Sorted(maps.Keys(terms)) {
		d.setUp(history.Call{
			Op: history.Open, Endpoint: name, Config: &ofi.Config{InjectSize: maxTransfers * calls.WordSize}, Binding: &history.Binding{Terms: terms[name]},
		})
	}
}

// lend adds the region lent to the start, with these cells at 0.
func (d *driver) lend(cells int, region history.OneSided) {
	region.Region, region.Content = lent, d.content(0)
	d.setUp(history.Call{Op: history.Register, Endpoint: b, Len: cells * d.cellSize(), OneSided: &region})
}

// awaitSends adds B's receives to the start. Their contexts are not those of any transfer.
func (d *driver) awaitSends(n int) {
	for r := range upTo(n) {
		d.setUp(history.Call{Op: history.Recv, Endpoint: b, Context: ofi.Context(maxTransfers + r), Len: 1})
	}
}

// content returns cells with these values. One value stands for any number of them.
func (d *driver) content(values ...int) (c history.Content) {
	for _, v := range values {
		c.Bytes = append(c.Bytes, slices.Repeat([]byte{byte(v)}, d.cellSize())...)
	}
	return c
}

// tuples returns every way to give n cells one of the values each.
func tuples(n int, values []int) [][]int {
	all := [][]int{nil}
	for range n {
		var longer [][]int
		for _, tuple := range all {
			for _, v := range values {
				longer = append(longer, append(slices.Clip(tuple), v))
			}
		}
		all = longer
	}
	return all
}

// written returns the values that a cell starts with or gets from a put.
func (d *driver) written() []int { return append([]int{0}, slices.Collect(upTo(d.sends))...) }

func withValues(name string, values []int) string {
	for _, v := range values {
		name = label(name, v)
	}
	return name
}

// transferOf returns A's transfer t of a kind, on some cells from the first one given. A put is injected.
func (d *driver) transferOf(t int, kind string, first, cells int) history.Call {
	call := history.Call{Op: history.Put, Endpoint: a, Peer: b, Context: ofi.Context(t), Len: cells * d.cellSize(), Inject: true}
	call.OneSided = &history.OneSided{Remote: ofi.Remote{Key: goodKey, Addr: uint64((first - 1) * d.cellSize())}}
	switch kind {
	case "send":
		call.Op, call.Len, call.Msg, call.OneSided = history.Send, 1, history.MsgID(t), nil
	case "get":
		call.Op, call.Inject = history.Get, false
	case "notify":
		call.Data = ofi.Some(uint64(t))
	}
	if call.Quiet = kind == "quiet"; call.Op == history.Put && cells > 0 {
		call.OneSided.Content = d.content(t)
	}
	return call
}

// offerTransfer offers a call as the transfer that its context numbers. What says what it is.
func (d *driver) offerTransfer(call history.Call, name, what string) *move {
	t := int(call.Context)
	post := d.add(move{
		label: name, story: fmt.Sprintf("%s posts transfer %d: %s.", call.Endpoint, t, what), call: &call, careful: true,
		when: func(s *state) bool { return int(s.sent) == t-1 },
	})
	post.then = d.hurry
	return post.also(func(l *log) {
		l.sent++
		*l.send(t) = sendLog{post: post, stage: posted + stage(bit(call.Inject))}
		l.edit().transfers[t-1].after = l.remote.shown
	})
}

// describeTransfer says what a put, get or send is.
func (d *driver) describeTransfer(call *history.Call) string {
	text := "a " + call.Op.String()
	if x := call.OneSided; x != nil && call.Len == d.cellSize() {
		text += fmt.Sprintf(" of cell %d", int(x.Remote.Addr)/d.cellSize()+1)
	}
	for _, with := range []struct {
		is   bool
		text string
	}{
		{call.OneSided != nil && call.OneSided.Remote.Key == badKey, "with a bad key"}, {call.Data.Present, "with CQ data"},
		{call.Fence, "with a fence"}, {call.Op != history.Get && !call.Quiet, "at level " + call.Level.String()},
	} {
		if with.is {
			text += ", " + with.text
		}
	}
	return text
}

var entryKinds = map[history.Op]ofi.EntryKind{
	history.Send: ofi.EntrySend, history.Put: ofi.EntryPut, history.Get: ofi.EntryGet, history.Atomic: ofi.EntryAtomic,
}

// offerDone offers the entry of a post, which brings these values.
func (d *driver) offerDone(post *move, err ofi.Errno, values ...int) *move {
	t := int(post.call.Context)
	entry := history.Entry{Entry: ofi.Entry{Kind: entryKinds[post.call.Op], Context: post.call.Context, Err: err}}
	story := fmt.Sprintf("%s reads the entry of transfer %d: %v.", post.call.Endpoint, t, err)
	if len(values) > 0 && post.call.Op == history.Atomic {
		entry.Old = ofi.Some(uint64(values[0]))
	} else if len(values) > 0 {
		entry.Content = new(d.content(values...))
	}
	return d.add(move{
		label: withValues(label("done", t, err), values), story: story, call: read(post.call.Endpoint, entry), fair: reading,
		when: func(s *state) bool { return s.send(t).post == post },
		note: func(l *log) {
			l.send(t).entries, l.send(t).outcome = l.send(t).entries+1, err
			l.send(t).stage = max(l.send(t).stage, copied)
			for i, v := range values {
				l.edit().transfers[t-1].brought[i] = int8(v)
			}
		},
	})
}

// offerOutcomes offers each entry of a post: the errors, and a success with any values in the cells that it brings.
func (d *driver) offerOutcomes(post *move, cells int, values []int, errs ...ofi.Errno) (successes []*move) {
	for _, err := range errs {
		d.offerDone(post, err)
	}
	if post.call.Op != history.Get {
		cells = 0
	}
	for _, tuple := range tuples(cells, values) {
		successes = append(successes, d.offerDone(post, ofi.OK, tuple...))
	}
	return successes
}

// offerSignal offers B the notice of a put, or the entry of a send in this receive.
func (d *driver) offerSignal(post *move, receive int) *move {
	t, name := int(post.call.Context), "notice"
	entry := history.Entry{Entry: ofi.Entry{Kind: ofi.EntryNotice, Data: ofi.Some(uint64(t)), Len: post.call.Len, Source: post.call.Endpoint}}
	if post.call.Op == history.Send {
		name, entry = "got", messageEntry(maxTransfers+receive, t, 1, 1)
		entry.Source = post.call.Endpoint
	}
	return d.add(move{
		label: label(name, t), story: fmt.Sprintf("B hears of transfer %d.", t), call: read(b, entry), fair: reading,
		when: func(s *state) bool { return s.send(t).post == post },
		note: func(l *log) { l.edit().transfers[t-1].signals++ },
	})
}

// sight is a call that changes nothing, with the numbers that it finds.
type sight struct {
	*move
	values []int
}

// offerLooks offers B each look at the first cells of its memory.
func (d *driver) offerLooks(cells int, values []int) (looks []sight) {
	for _, tuple := range tuples(cells, values) {
		looks = append(looks, sight{d.add(move{
			label: withValues("look", tuple), story: fmt.Sprintf("B looks at its cells, and sees %v.", tuple),
			call: &history.Call{
				Op: history.Look, Endpoint: b, Len: cells * d.cellSize(), OneSided: &history.OneSided{Region: lent, Content: d.content(tuple...)},
			},
		}), tuple})
	}
	return looks
}

// maySee returns the index of a sight that is possible now and satisfies is, or -1.
func (s *state) maySee(sights []sight, is func(values []int) bool) int {
	return slices.IndexFunc(sights, func(x sight) bool {
		return is(x.values) && (x.when == nil || x.when(s)) && (x.decided || s.allows(x.move))
	})
}

// sees reports whether some sight that satisfies is is possible now.
func (s *state) sees(sights []sight, is func(values []int) bool) bool {
	return s.maySee(sights, is) >= 0
}

// freezes has m note what a look sees after it, for [state.standsStill], if the log then satisfies is.
func (m *move) freezes(looks []sight, is func(*log) bool) {
	m.then = func(s *state) {
		if s.edit().still = 0; is(&s.log) {
			s.remote.still = uint8(1 + s.maySee(looks, func([]int) bool { return true }))
		}
	}
}

// standsStill reports whether every look sees what was last noted, if anything was.
func (s *state) standsStill(looks []sight) bool {
	return s.remote.still == 0 || !s.sees(looks, func(cells []int) bool { return !slices.Equal(cells, looks[s.remote.still-1].values) })
}

// offerExtra offers a call that happens at most once.
func (d *driver) offerExtra(extra extras, name, story string, call history.Call) *move {
	m := d.add(move{label: name, story: story, call: &call, careful: true, when: func(s *state) bool { return s.remote.did&extra == 0 }})
	return m.also(func(l *log) { l.edit().did |= extra })
}

// offerWarning offers A the error event of a denial.
func (d *driver) offerWarning() *move {
	return d.add(move{
		label: "event A error", story: "A reads an error event that names B.",
		call: &history.Call{Op: history.Events, Endpoint: a, Events: []ofi.Event{{Kind: ofi.EventError, Peer: b}}},
		note: func(l *log) { l.edit().told = l.sent },
	})
}

var orderBits = map[string]ofi.Order{
	"saw": ofi.OrderSAW, "raw": ofi.OrderRAW, "war": ofi.OrderWAR, "waw": ofi.OrderWAW,
	"rma_raw": ofi.OrderRMARAW, "rma_war": ofi.OrderRMAWAR, "rma_waw": ofi.OrderRMAWAW,
	"atomic_raw": ofi.OrderAtomicRAW, "atomic_war": ofi.OrderAtomicWAR, "atomic_waw": ofi.OrderAtomicWAW,
}

// bits returns the ordering bits of a constant.
func (d *driver) bits(name string) (bits ofi.Order) {
	for _, word := range d.words(name, slices.Sorted(maps.Keys(orderBits))...) {
		bits |= orderBits[word]
	}
	return bits
}

// orderTerms returns the terms of an endpoint with these bits, under one limit.
func orderTerms(bits ofi.Order, limit int) history.Terms {
	order := ofi.Some(bits | ofi.OrderSAS)
	return history.Terms{TxOrder: order, RxOrder: order, Limits: ofi.OrderLimits{RAW: limit, WAR: limit, WAW: limit}}
}

// bitName returns the plain bit that keeps one transfer behind another, given which of them read.
func bitName(firstReads, secondReads bool) string {
	letter := map[bool]string{true: "r", false: "w"}
	return letter[secondReads] + "a" + letter[firstReads]
}

// transferLevels returns the Levels of the configuration, which are among these.
func (d *driver) transferLevels(allowed ...ofi.Level) []ofi.Level {
	var names []string
	for _, level := range allowed {
		names = append(names, level.String())
	}
	chosen := d.words("Levels", names...)
	return slices.DeleteFunc(allowed, func(level ofi.Level) bool { return !slices.Contains(chosen, level.String()) })
}

// levelsFor returns the levels that a transfer of a kind is posted at.
func levelsFor(kind string, levels []ofi.Level) []ofi.Level {
	if kind == "get" {
		return []ofi.Level{ofi.LevelDelivery}
	}
	return levels
}

// endsAtIdle demands that the model keeps coming back to a state in which an idle is possible.
func (d *driver) endsAtIdle() { d.liveness["EveryTransferEnds"] = leadsTo{to: (*state).isIdle} }
