package proof

import (
	"bytes"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// post is a buffer that has been handed to the endpoint.
type post struct {
	context           ofi.Context
	buf               []byte
	guard             []byte // the rest of its capacity
	kind              ofi.EntryKind
	tag               ofi.Optional[uint64]
	shared, persisted bool
	open, handedBack  bool
}

// Bytes that no message has.
const (
	unfilled byte = 0xfe
	reused   byte = 0xfd
)

// payload gives each byte its message's number and its own place, with a period that no cache line or piece has.
func payload(buf []byte, msg history.MsgID) []byte {
	for i := range buf {
		buf[i] = byte(msg)<<4 | byte(i%13)
	}
	return buf
}

func identify(data []byte) (msg history.MsgID, corrupt bool) {
	if len(data) == 0 {
		return 0, false
	}
	msg = history.MsgID(data[0] >> 4)
	if msg == 0 || msg == 15 || !bytes.Equal(data, payload(make([]byte, len(data)), msg)) {
		return 0, true
	}
	return msg, false
}

// handBack does with a buffer what an application may, so that a late access shows.
func (b *post) handBack() {
	b.open = false
	if junk := bytes.Repeat([]byte{reused}, len(b.buf)); b.shared {
		shm.Write(b.buf, junk)
	} else if !b.persisted {
		copy(b.buf, junk)
	}
	b.handedBack = !b.persisted
}

const guardSize = 16

// strayed reports whether the endpoint wrote past the buffer, or after handing it back.
func (b *post) strayed() bool {
	return bytes.Count(b.guard, []byte{unfilled}) != guardSize || b.handedBack && bytes.Count(b.buf, []byte{reused}) != len(b.buf)
}

func (p *process) newPost(size int, class ...ofi.Memory) *post {
	room := bytes.Repeat([]byte{unfilled}, size+guardSize)
	b := &post{kind: ofi.EntryRecv, context: ofi.Context(len(p.posts) + 1), buf: room[:size], guard: room[size:]}
	if len(class) > 0 {
		var err error
		if b.buf, err = p.endpoint.Alloc(size, class[0]); err != nil {
			panic(err)
		}
		b.shared, b.persisted = class[0] == ofi.SharedMemory, class[0] == ofi.PersistentMemory
	}
	p.posts = append(p.posts, b)
	return b
}
