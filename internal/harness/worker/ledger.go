package worker

import (
	"errors"
	"slices"
	"sync"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// A ledger follows one endpoint's buffers from their posts to its reset.
type ledger struct {
	arena     *arena
	allocator ofi.Allocator // nil if the endpoint is none

	mu     sync.Mutex
	all    []*buffer
	latest map[ofi.Context]*buffer
	// unnamed holds the outstanding posts with context 0, by the kind of their entries.
	unnamed   [ofi.EntryRecv + 1]unnamedPosts
	receipts  map[history.MsgID]ofi.Receipt
	allocated [][]byte
	// readers counts reads in flight. Any of them may hold an entry for a slice
	// of a buffer that another thread has seen released or closed.
	readers int
}

// unnamedPosts are told apart by nothing, so their buffers come back together, with the last of their entries.
type unnamedPosts struct {
	buffers []*buffer
	entries int
}

// settle takes the buffers back if each has had its entry or been refused.
func (u *unnamedPosts) settle() {
	if u.entries < len(u.buffers) {
		return
	}
	for _, b := range u.buffers {
		b.takeBack()
	}
	*u = unnamedPosts{}
}

func newLedger(memory *arena, endpoint ofi.Endpoint) *ledger {
	allocator, _ := endpoint.(ofi.Allocator)
	return &ledger{
		arena: memory, allocator: allocator,
		latest: map[ofi.Context]*buffer{}, receipts: map[history.MsgID]ofi.Receipt{},
	}
}

func (l *ledger) lend(post Request) (*buffer, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.latest[post.Context]
	if b == nil || !b.canRetry(post) {
		region, err := l.region(post)
		if err != nil {
			return nil, err
		}
		b = &buffer{region: region}
		l.all = append(l.all, b)
		l.latest[post.Context] = b
	}
	b.lend(post)
	if u := l.unnamedWith(post); u != nil {
		u.buffers = append(u.buffers, b)
	}
	return b, nil
}

// unnamedWith returns the posts whose entries look like this one's, or nil if it has a context or no entry.
func (l *ledger) unnamedWith(post Request) *unnamedPosts {
	switch {
	case post.Context != 0 || post.Quiet || post.Accesses():
		return nil
	case post.Is(history.Send):
		return &l.unnamed[ofi.EntrySend]
	}
	return &l.unnamed[ofi.EntryRecv]
}

// canRetry spares a send that is refused a thousand times a thousand buffers.
func (b *buffer) canRetry(post Request) bool {
	return b.state == refused && b.post.Len == post.Len && b.post.Shared == post.Shared &&
		b.post.Persistent == post.Persistent && b.intact()
}

// errNoBuffer means that the provider was never called, so there is nothing to record.
var errNoBuffer = errors.New("no buffer for the post")

func (l *ledger) region(post Request) (region []byte, err error) {
	size := regionSize(post.Len)
	switch {
	case !post.Persistent && !post.Shared:
		region, err = l.arena.take(size)
	case l.allocator == nil:
		err = ofi.ErrUnsupported
	default:
		class := ofi.SharedMemory
		if post.Persistent {
			class = ofi.PersistentMemory
		}
		if region, err = l.allocator.Alloc(size, class); err == nil {
			l.allocated = append(l.allocated, region)
		}
	}
	if err != nil {
		return nil, errors.Join(errNoBuffer, err)
	}
	return region, nil
}

// memory returns room for a region and its guards.
func (l *ledger) memory(register Request) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.region(register)
}

// posted takes the buffer back at once if the post was refused or has copied it.
func (l *ledger) posted(b *buffer, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || b.post.Inject {
		b.takeBack()
	}
	if err != nil {
		b.state = refused
		if u := l.unnamedWith(b.post); u != nil {
			u.buffers = slices.DeleteFunc(u.buffers, func(other *buffer) bool { return other == b })
			u.settle()
		}
	}
}

func (l *ledger) beginRead() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readers++
}

// endRead says what each entry's buffer holds, and then takes back those that have ended.
func (l *ledger) endRead(entries []ofi.Entry) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readers--
	var found []Entry
	for _, e := range entries {
		entry := entryOf(e)
		if e.Context == 0 {
			entry.Msg, entry.Corrupt = l.endUnnamed(e)
		} else if b := l.latest[e.Context]; b != nil {
			entry.Msg, entry.Corrupt = identify(b.received(e))
			entry.Content = b.fetched(e)
			if b.state == lent && b.endedBy(e) {
				b.state = retiring
				if !b.post.Multi {
					b.takeBack()
				}
			}
		}
		if entry.Msg != 0 {
			l.receipts[entry.Msg] = e.Receipt
		}
		found = append(found, entry)
	}
	l.takeBackRetiring()
	return found
}

// endUnnamed counts an entry with context 0, and identifies its message if only one buffer can hold it.
func (l *ledger) endUnnamed(e ofi.Entry) (msg history.MsgID, corrupt bool) {
	if e.Kind > ofi.EntryRecv || !SurelyEndsUnnamed(e) {
		return 0, false
	}
	u := &l.unnamed[e.Kind]
	if len(u.buffers) == 1 {
		msg, corrupt = identify(u.buffers[0].received(e))
	}
	u.entries++
	u.settle()
	return msg, corrupt
}

// SurelyEndsUnnamed reports whether an entry with context 0 belongs to a post. An error that delivers nothing may belong to none.
func SurelyEndsUnnamed(e ofi.Entry) bool {
	return e.Err == ofi.OK || e.Kind == ofi.EntryRecv && e.Err == ofi.ErrTruncated && e.Len > 0
}

// unfilled reports whether the latest post with the context is an outstanding receive in which no byte has been written.
func (l *ledger) unfilled(post ofi.Context) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.latest[post]
	return b != nil && b.post.Is(history.Recv) && b.state == lent && stillEmpty(b.data)
}

func (l *ledger) closed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.all {
		if b.post.Transfers() {
			b.takeBack()
		} else if b.state == lent {
			b.state = retiring
		}
	}
	l.takeBackRetiring()
}

func (l *ledger) takeBackRetiring() {
	if l.readers > 0 {
		return
	}
	for _, b := range l.all {
		if b.state == retiring {
			b.takeBack()
		}
	}
}

func (l *ledger) receipt(msg history.MsgID) ofi.Receipt {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.receipts[msg]
}

// audit returns the contexts of the buffers newly found damaged.
func (l *ledger) audit() (stray []ofi.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.all {
		if !b.reported && !b.intact() {
			b.reported = true
			stray = append(stray, b.post.Context)
		}
	}
	return stray
}

// free gives back the provider's memory, once the endpoint is closed.
func (l *ledger) free() (err error) {
	for _, region := range l.allocated {
		err = errors.Join(err, l.allocator.Free(region))
	}
	return err
}
