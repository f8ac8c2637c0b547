// Package rpc is a small layer for remote calls, to show package apptest at work.
// It is correct on any legal provider, unless it is given one of five [Bug]s.
//
// A request is an untagged message that starts with the call's number and the client's name.
// Its reply is tagged with that number.
package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// Bug is a mistake that a friendly provider mostly lets pass.
type Bug uint8

// The bugs.
const (
	None             Bug = iota
	ReuseAfterSend       // the client takes a request's buffer back when Send returns
	ReuseAfterReply      // it does so when the reply comes
	CloseAfterInject     // the server closes once its last reply has an entry at level inject
	EntriesInOrder       // it takes entries to come in the order of its receives
	CancelWins           // it takes a canceled receive to be empty
)

// MaxLen is the longest request or reply.
const MaxLen = 64

const (
	headerSize = 9 // the call's number, and the length of the client's name
	bufferSize = headerSize + 255 + MaxLen
)

type request struct {
	number uint64
	client ofi.Addr // an entry need not name its source
	body   []byte
}

func (r request) appendTo(buf []byte) []byte {
	buf = append(binary.LittleEndian.AppendUint64(buf, r.number), byte(len(r.client)))
	return append(append(buf, r.client...), r.body...)
}

func parseRequest(message []byte) (request, error) {
	if len(message) < headerSize || len(message) < headerSize+int(message[headerSize-1]) {
		return request{}, errors.New("rpc: a request is cut short")
	}
	end := headerSize + int(message[headerSize-1])
	return request{binary.LittleEndian.Uint64(message), ofi.Addr(message[headerSize:end]), message[end:]}, nil
}

// pool holds the buffers that are not in use.
type pool struct {
	mu   sync.Mutex
	free [][]byte
}

func (p *pool) get() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		return make([]byte, bufferSize)
	}
	buf := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return buf
}

func (p *pool) put(buf []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, buf[:bufferSize])
}

// insist makes a call until it is not refused. Any post may be, even the first.
func insist(ctx context.Context, call func() error) error {
	for {
		if err := call(); !errors.Is(err, ofi.ErrAgain) {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}
