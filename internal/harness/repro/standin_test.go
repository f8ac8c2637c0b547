//go:build libfabric

package repro

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// The other end of testdata/standin.c, which has the same names.

const (
	opOpen = iota
	opSend
	opRecv
	opRead
	opEvent
	opCancel
	opTxLeft
	opRxLeft
	opShutdown
	opClose
	opPut
	opGet
	opAtomic
	opRegister
	opDeregister
	opCounter
)

const (
	flagMulti = 1 << iota
	flagPeek
	flagInject
	flagQuiet
	flagTagged
	flagBlocking
	flagConnected
	flagData
	flagFence
)

type request struct {
	Op, PID, Flags, Level, Len, Peer, Tag, Ignore, TxSize, RxSize uint64
	Caps, Counters, Order, Data, Key, Addr, Fn, Operand, Compare  uint64
	Buf, Context                                                  uint64
}

type reply struct{ Result, Kind, Release, Tagged, Err, Len, Olen, Tag, Src, HasData, Data, Buf, Context int64 }

// A standIn makes the calls of one program on the simulator, or on a fault around it.
type standIn struct {
	sim      *sim.Provider
	provider ofi.Provider

	mu        sync.Mutex
	endpoints []*remote
	// silence counts the reads since one found something.
	silence int
	// unordered says that the simulator granted less order than the stand-in had promised.
	unordered bool
}

// A remote is an endpoint of the program.
type remote struct {
	ofi.Endpoint
	name    ofi.Addr
	pid     int
	memory  *os.File
	dead    bool
	buffers []*mirror
	regions []*lent
	credits ofi.Credits
	// answers are those of peeks, which libfabric gives as completions.
	answers []reply
}

// A mirror stands for a buffer in the program.
type mirror struct {
	address, context int64
	data, synced     []byte
}

func (s *standIn) serve(listener net.Listener) {
	for {
		link, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer link.Close()
			e := &remote{}
			for req := (request{}); binary.Read(link, binary.NativeEndian, &req) == nil; {
				_ = binary.Write(link, binary.NativeEndian, s.handle(e, req)) // the next read fails too
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			e.memory.Close()
		}()
	}
}

func (s *standIn) handle(e *remote, req request) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.endpoints {
		if !other.dead && errors.Is(syscall.Kill(other.pid, 0), syscall.ESRCH) {
			other.dead, s.silence = true, 0
			_ = s.sim.Crash(other.name) // it may have closed
		}
		other.pull()
	}
	// A look or a store lets the simulator move, so they come between the buffers' pull and push.
	s.eachRegion((*lent).pull)
	answer := s.call(e, req)
	if answer.Result != result(ofi.ErrAgain) && req.Op != opCounter {
		s.silence = 0
	} else if s.silence++; s.silence%(4*len(s.endpoints)) == 0 {
		s.sim.Settle()
	}
	s.eachRegion((*lent).push)
	for _, other := range s.endpoints {
		other.push()
	}
	return answer
}

func (e *remote) pull() {
	for _, b := range e.buffers {
		_, _ = e.memory.ReadAt(b.data, b.address) // a dead process changes nothing
		copy(b.synced, b.data)
	}
}

func (e *remote) push() {
	for _, b := range e.buffers {
		if !bytes.Equal(b.data, b.synced) {
			_, _ = e.memory.WriteAt(b.data, b.address)
		}
	}
}

func errnoFor(err error) int64 {
	const truncated = 265
	return map[ofi.Errno]int64{
		ofi.ErrAgain: int64(syscall.EAGAIN), ofi.ErrClosed: int64(syscall.ENOTCONN), ofi.ErrInvalid: int64(syscall.EINVAL),
		ofi.ErrUnsupported: int64(syscall.ENOSYS), ofi.ErrPeerGone: int64(syscall.EHOSTUNREACH), ofi.ErrTimeout: int64(syscall.EAGAIN),
		ofi.ErrTruncated: truncated, ofi.ErrCanceled: int64(syscall.ECANCELED), ofi.ErrIO: int64(syscall.EIO), ofi.ErrDenied: int64(syscall.EACCES),
	}[ofi.ErrnoOf(err)]
}

func result(err error) int64 { return -errnoFor(err) }

func (s *standIn) call(e *remote, req request) reply {
	switch req.Op {
	case opOpen:
		return reply{Result: result(s.open(e, req))}
	case opSend, opRecv, opPut, opGet, opAtomic:
		return reply{Result: result(s.post(e, req))}
	case opRegister:
		return e.register(req)
	case opDeregister:
		return reply{Result: result(e.region(req.Key).Close())}
	case opCounter:
		return reply{Result: e.onCounter(req)}
	case opRead:
		return s.read(e, req)
	case opEvent:
		events := make([]ofi.Event, 1)
		if n, _ := e.PollEvents(events); n == 0 || events[0].Kind != ofi.EventShutdown {
			return reply{Result: result(ofi.ErrAgain)}
		}
		return reply{Result: 1}
	case opCancel:
		return reply{Result: result(e.Cancel(ofi.Context(req.Context)))}
	case opTxLeft:
		var err error
		e.credits, err = e.Credits("")
		return reply{Result: result(err) + int64(e.credits.Tx.Value)}
	case opRxLeft: // it always follows the other
		return reply{Result: int64(e.credits.Rx.Value)}
	case opShutdown:
		return reply{Result: result(e.Shutdown())}
	default:
		return reply{Result: result(e.Close())}
	}
}

func (s *standIn) open(e *remote, req request) (err error) {
	config := ofi.Config{TxSize: int(req.TxSize), RxSize: int(req.RxSize), MinMultiRecv: int(req.Len)}
	config.Caps, config.Order = ofi.Caps(req.Caps), ofi.Order(req.Order)
	if config.Order&^ofi.OrderSAS != 0 {
		config.Limits = ofi.OrderLimits{RAW: ofi.NoLimit, WAR: ofi.NoLimit, WAW: ofi.NoLimit}
	}
	for kind := range config.Counters {
		config.Counters[kind] = req.Counters>>kind&1 != 0
	}
	if req.Flags&flagConnected != 0 {
		config.Type = ofi.Connected
	}
	e.name, e.pid = ofi.Addr(rune('A'+len(s.endpoints))), int(req.PID)
	if e.memory, err = os.OpenFile(fmt.Sprintf("/proc/%d/mem", e.pid), os.O_RDWR, 0); err != nil {
		return err
	}
	if e.Endpoint, err = s.provider.Open(e.name, config); err != nil {
		return err
	}
	if granted := e.Config(); config.Limits.RAW > 0 && (config.Order&^granted.Order != 0 || granted.Limits != config.Limits) {
		s.unordered = true
	}
	if s.endpoints = append(s.endpoints, e); config.Type != ofi.Connected || len(s.endpoints) == 1 {
		return nil
	}
	err = errors.Join(e.Listen(), s.endpoints[0].Connect(context.Background(), e.name))
	_, accepted := e.Accept(context.Background())
	return errors.Join(err, accepted)
}

func (s *standIn) post(e *remote, req request) error {
	b := &mirror{int64(req.Buf), int64(req.Context), make([]byte, req.Len), make([]byte, req.Len)}
	if i := slices.IndexFunc(e.buffers, func(old *mirror) bool { return old.address == b.address }); i >= 0 {
		b = e.buffers[i] // it was refused before
	} else {
		e.buffers = append(e.buffers, b)
		e.pull()
	}
	filter := ofi.Filter{Tag: ofi.Optional[uint64]{Value: req.Tag, Present: req.Flags&flagTagged != 0}, Ignore: req.Ignore}
	if req.Peer < uint64(len(s.endpoints)) {
		filter.From = s.endpoints[req.Peer].name
	}
	send := ofi.Send{
		To: filter.From, Context: ofi.Context(req.Context), Tag: filter.Tag,
		Level: ofi.Level(req.Level), Inject: req.Flags&flagInject != 0, Quiet: req.Flags&flagQuiet != 0,
		Fence: req.Flags&flagFence != 0, Data: ofi.Optional[uint64]{Value: req.Data, Present: req.Flags&flagData != 0},
	}
	switch {
	case req.Op == opSend:
		return e.Send(b.data, send)
	case req.Op != opRecv:
		return s.access(e, req, b.data, send)
	case req.Flags&flagPeek == 0:
		return e.Recv(b.data, ofi.Recv{Context: ofi.Context(req.Context), Filter: filter, Multi: req.Flags&flagMulti != 0})
	}
	found, err := e.Peek(filter)
	if err != nil && !errors.Is(err, ofi.ErrAgain) {
		return err
	}
	answer := s.completion(e, ofi.Entry{Kind: ofi.EntryRecv, Context: ofi.Context(req.Context), Len: found.Len, Tag: found.Tag, Source: found.Source, Data: found.Data})
	if err != nil {
		answer.Err = int64(syscall.ENOMSG)
	}
	e.answers = append(e.answers, answer)
	return nil
}

func (s *standIn) read(e *remote, req request) (answer reply) {
	if len(e.answers) > 0 {
		answer, e.answers = e.answers[0], e.answers[1:]
		return answer
	}
	entries, read := make([]ofi.Entry, 1), e.Poll
	if req.Flags&flagBlocking != 0 {
		over, cancel := context.WithDeadline(context.Background(), time.Time{})
		defer cancel()
		read = func(entries []ofi.Entry) (int, error) { return e.Read(over, entries) }
	}
	switch n, err := read(entries); {
	case err != nil:
		return reply{Result: result(err)}
	case n == 0:
		return reply{Result: result(ofi.ErrAgain)}
	}
	return s.completion(e, entries[0])
}

func (s *standIn) completion(e *remote, entry ofi.Entry) reply {
	bit := map[bool]int64{true: 1}
	r := reply{
		Result: 1, Kind: int64(entry.Kind), Release: bit[entry.Releases()], Tagged: bit[entry.Tag.Present], Err: errnoFor(entry.Err),
		Len: int64(entry.Len), Olen: int64(entry.Overflow), Tag: int64(entry.Tag.Value), Context: int64(entry.Context),
		HasData: bit[entry.Data.Present], Data: int64(entry.Data.Value),
		Src: int64(slices.IndexFunc(s.endpoints, func(peer *remote) bool { return peer.name == entry.Source })),
	}
	if i := slices.IndexFunc(e.buffers, func(b *mirror) bool { return b.context == r.Context }); i >= 0 && entry.Offset.Present {
		r.Buf = e.buffers[i].address + int64(entry.Offset.Value)
	} else if i >= 0 && entry.Old.Present {
		binary.NativeEndian.PutUint64(e.buffers[i].data, entry.Old.Value)
	}
	return r
}
