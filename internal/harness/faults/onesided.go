package faults

import (
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// memory is an endpoint with regions, which behaves as the one it wraps until a bug sets one of its hooks.
type memory struct {
	*endpoint
	rma      ofi.RMA
	atomics  ofi.Atomics
	counting ofi.Counting

	register func([]byte, ofi.Register) (ofi.Region, error)
	put      func([]byte, ofi.Put) error
	get      func([]byte, ofi.Get) error
	atomic   func(ofi.Atomic) error
	counter  func(ofi.CountKind) ofi.Counter
}

// onMemory gives every endpoint a one-sided bug. The provider must have all the optional interfaces.
func onMemory(bug func(*memory)) wrapper {
	return onEndpoint(func(e *endpoint) ofi.Endpoint {
		m := &memory{endpoint: e, rma: e.Endpoint.(ofi.RMA), atomics: e.Endpoint.(ofi.Atomics), counting: e.Endpoint.(ofi.Counting)}
		m.register, m.put, m.get, m.atomic, m.counter = m.rma.Register, m.rma.Put, m.rma.Get, m.atomics.Atomic, m.counting.Counter
		bug(m)
		return m
	})
}

// onPut replaces Put.
func onPut(bug func(inner ofi.RMA, buf []byte, opts ofi.Put) error) wrapper {
	return onMemory(func(m *memory) { m.put = func(buf []byte, opts ofi.Put) error { return bug(m.rma, buf, opts) } })
}

// onMemoryEntry is onEntry for an endpoint that keeps its regions.
func onMemoryEntry(bug func(ofi.Entry) []ofi.Entry) wrapper {
	return onMemory(func(m *memory) { m.entries.rewrite = each(bug) })
}

func (m *memory) locked(call func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return call()
}

func (m *memory) Register(buf []byte, opts ofi.Register) (ofi.Region, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.register(buf, opts)
}

func (m *memory) Put(buf []byte, opts ofi.Put) error {
	return m.locked(func() error { return m.put(buf, opts) })
}

func (m *memory) Get(buf []byte, opts ofi.Get) error {
	return m.locked(func() error { return m.get(buf, opts) })
}

func (m *memory) Atomic(opts ofi.Atomic) error {
	return m.locked(func() error { return m.atomic(opts) })
}

func (m *memory) Counter(kind ofi.CountKind) ofi.Counter { return m.counter(kind) }

// givesOneKey hands out the key of its first region for all.
func givesOneKey(m *memory) {
	var first ofi.Optional[uint64]
	m.register = func(buf []byte, opts ofi.Register) (ofi.Region, error) {
		region, err := m.rma.Register(buf, opts)
		if err != nil {
			return nil, err
		}
		if !first.Present {
			first = ofi.Some(region.Remote().Key)
		}
		return rekeyed{region, first.Value}, nil
	}
}

type rekeyed struct {
	ofi.Region
	key uint64
}

func (r rekeyed) Remote() ofi.Remote { return ofi.Remote{Key: r.key, Addr: r.Region.Remote().Addr} }

// ignoresRights checks a key and a range, and no more.
func ignoresRights(m *memory) {
	m.register = func(buf []byte, opts ofi.Register) (ofi.Region, error) {
		opts.Access = ofi.RemoteRead | ofi.RemoteWrite
		return m.rma.Register(buf, opts)
	}
}

// registersALineMore rounds each region up by a cache line, which a worker has room for.
func registersALineMore(m *memory) {
	m.register = func(buf []byte, opts ofi.Register) (ofi.Region, error) {
		return m.rma.Register(unsafe.Slice(unsafe.SliceData(buf), len(buf)+64), opts)
	}
}

// cachesRegions keeps a closed region for a later register, and serves it meanwhile.
func cachesRegions(m *memory) {
	m.register = func(buf []byte, opts ofi.Register) (ofi.Region, error) {
		region, err := m.rma.Register(buf, opts)
		return cached{region}, err
	}
}

type cached struct{ ofi.Region }

func (cached) Close() error { return nil }

// hidesDenial does not pass the target's answer on.
func hidesDenial(entry ofi.Entry) []ofi.Entry {
	if entry.Err == ofi.ErrDenied {
		entry.Err = ofi.OK
	}
	return []ofi.Entry{entry}
}

// dropsDenial waits for an answer that the target does not give to a bad request.
func dropsDenial(entry ofi.Entry) []ofi.Entry {
	if entry.Err != ofi.OK && entry.Kind >= ofi.EntryPut {
		return nil
	}
	return []ofi.Entry{entry}
}

// putSucceedsEarly reports success as soon as the source is copied, whatever the level.
func putSucceedsEarly(inner ofi.RMA, buf []byte, opts ofi.Put) error {
	opts.Level = ofi.LevelInject
	return inner.Put(buf, opts)
}

// readsInjectPutLate keeps a pointer to an inject put's bytes instead of a copy.
func readsInjectPutLate(inner ofi.RMA, buf []byte, opts ofi.Put) error {
	opts.Inject = opts.Inject && opts.Quiet
	return inner.Put(buf, opts)
}

// getsWholeWords forgets the tail of a get.
func getsWholeWords(m *memory) {
	m.get = func(buf []byte, opts ofi.Get) error { return m.rma.Get(buf[:len(buf)&^7], opts) }
}

// holdsQuietPuts gathers them for a flush that never comes.
func holdsQuietPuts(inner ofi.RMA, buf []byte, opts ofi.Put) error {
	if opts.Quiet {
		return nil
	}
	return inner.Put(buf, opts)
}

// fetchesTheNewValue reads the word after its sum.
func fetchesTheNewValue(m *memory) {
	added := map[ofi.Context]uint64{}
	m.atomic = func(opts ofi.Atomic) error {
		if opts.Fn == ofi.FetchSum {
			added[opts.Context] = opts.Operand
		}
		return m.atomics.Atomic(opts)
	}
	m.entries.rewrite = each(func(entry ofi.Entry) []ofi.Entry {
		if entry.Old.Present {
			entry.Old.Value += added[entry.Context]
		}
		return []ofi.Entry{entry}
	})
}

// claimsOrder grants these bits, and does nothing to keep them.
func claimsOrder(bits ofi.Order) wrapper {
	return func(inner ofi.Provider) ofi.Provider {
		return &provider{inner: inner, ask: func(cfg *ofi.Config) { cfg.Order &^= bits }, bug: func(e *endpoint) ofi.Endpoint {
			return boastful{e, bits}
		}}
	}
}

type boastful struct {
	*endpoint
	bits ofi.Order
}

func (b boastful) Unwrap() ofi.Endpoint { return b.Endpoint }

func (b boastful) Config() ofi.Config {
	cfg := b.Endpoint.Config()
	cfg.Order |= b.bits
	return cfg
}

// ignoresFence accepts the flag on a put.
func ignoresFence(inner ofi.RMA, buf []byte, opts ofi.Put) error {
	opts.Fence = false
	return inner.Put(buf, opts)
}

// keepsHalfTheData has a header with room for 32 bits of a message's.
func keepsHalfTheData(entry ofi.Entry) []ofi.Entry {
	if entry.Kind == ofi.EntryRecv {
		entry.Data.Value &= 1<<32 - 1
	}
	return []ofi.Entry{entry}
}

// dropsNotices looks for a post to end at each entry.
func dropsNotices(entry ofi.Entry) []ofi.Entry {
	if entry.Kind == ofi.EntryNotice {
		return nil
	}
	return []ofi.Entry{entry}
}

// noticeTravelsApart sends the data of a put by a way of its own.
func noticeTravelsApart(m *memory) {
	announced := map[ofi.Context]bool{}
	m.put = func(buf []byte, opts ofi.Put) error {
		if opts.Data.Present && !announced[opts.Context] {
			if err := m.rma.Put(nil, ofi.Put{To: opts.To, At: opts.At, Inject: true, Quiet: true, Data: opts.Data}); err != nil {
				return err
			}
			announced[opts.Context] = true
		}
		opts.Data = ofi.Optional[uint64]{}
		return m.rma.Put(buf, opts)
	}
}
