package worker

import (
	"bytes"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// A buffer is the memory of one post, between two guards.
type buffer struct {
	post   Request
	region []byte // data and its guards
	data   []byte

	state bufferState
	// kept is what a persistent buffer held when it was handed back. It is not
	// overwritten, since that would void what recover must find.
	kept []byte
	// damaged notes a stray write that has since been overwritten.
	damaged  bool
	reported bool
}

type bufferState uint8

const (
	lent     bufferState = iota // the provider has it
	retiring                    // handed back, but another thread may be about to look at a slice
	returned                    // handed back and overwritten
	refused                     // as returned, but the post was never accepted
)

const (
	alignment  = 64
	frontGuard = 4 * alignment
)

// regionSize leaves room behind the data for a whole second helping of it,
// which is how far a provider overruns when it forgets to check a length.
func regionSize(length int) int {
	rearGuard := 512 + min(length, 64<<10)
	return (frontGuard + length + rearGuard + alignment - 1) &^ (alignment - 1)
}

// lend readies region for the post.
func (b *buffer) lend(post Request) {
	end := frontGuard + post.Len
	b.post, b.state, b.data = post, lent, b.region[frontGuard:end:end]
	fill(b.region[:frontGuard], guardFill)
	fill(b.region[end:], guardFill)
	switch {
	case post.Is(history.Send):
		writePayload(b.data, post.Msg)
	case post.Is(history.Put):
		post.Bytes.fill(b.data)
	default:
		fill(b.data, emptyFill)
	}
}

// takeBack overwrites the buffer, so that a late read delivers wrong bytes and a late write shows.
func (b *buffer) takeBack() {
	if b.state >= returned {
		return
	}
	b.damaged = b.damaged || !b.intact()
	b.state = returned
	if b.post.Persistent {
		b.kept = bytes.Clone(b.data)
	} else {
		fill(b.data, returnedFill)
	}
}

func (b *buffer) intact() bool {
	if b.damaged || !isFilled(b.region[:frontGuard], guardFill) || !isFilled(b.region[frontGuard+len(b.data):], guardFill) {
		return false
	}
	switch {
	case b.state < returned && b.post.Is(history.Put):
		return b.post.Bytes.fills(b.data)
	case b.state < returned:
		return !b.post.Is(history.Send) || isPayload(b.data, b.post.Msg)
	case b.post.Persistent:
		return bytes.Equal(b.data, b.kept)
	default:
		return isFilled(b.data, returnedFill)
	}
}

// received returns the bytes that the entry describes, as far as they lie in
// the buffer. It returns none if the entry does not say where they are, or if
// they have been overwritten here: those faults have rules of their own.
func (b *buffer) received(e ofi.Entry) []byte {
	if !b.post.Is(history.Recv) || b.state >= returned || e.Kind != ofi.EntryRecv || e.Err != ofi.OK && e.Err != ofi.ErrTruncated {
		return nil
	}
	start := 0
	if b.post.Multi {
		if !e.Offset.Present {
			return nil
		}
		start = e.Offset.Value
	}
	if start < 0 || start > len(b.data) || e.Len < 0 {
		return nil
	}
	return b.data[start:][:min(e.Len, len(b.data)-start)]
}

// fetched describes what a get has brought, if the entry is its success.
func (b *buffer) fetched(e ofi.Entry) Content {
	if !b.post.Is(history.Get) || b.state >= returned || e.Kind != ofi.EntryGet || e.Err != ofi.OK {
		return Content{}
	}
	return describe(b.data)
}

// endedBy reports whether the entry hands this buffer back.
func (b *buffer) endedBy(e ofi.Entry) bool {
	switch {
	case b.post.Transfers():
		// A quiet one holds no context, so an entry that bears its number proves nothing.
		return e.Kind == b.post.EntryKind() && !b.post.Quiet && !b.post.Inject
	case b.post.Multi:
		return e.Kind == ofi.EntryRelease || e.Kind == ofi.EntryRecv && e.Release
	default:
		return e.Kind == ofi.EntryRecv
	}
}
