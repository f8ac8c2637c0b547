package transport

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

// side is one of a job's two processes. It uses only the public API, and ends
// the process on any error, since the loops that it times must stay bare.
type side struct {
	job
	ep      ofi.Endpoint
	peer    ofi.Addr
	entries [64]ofi.Entry
	// sends and recvs count the entries read, and receipt is the latest one's.
	sends, recvs uint64
	receipt      ofi.Receipt
}

func check(err error) {
	if err != nil {
		die(err)
	}
}

func die(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func (j job) do() ([]float64, error) {
	switch {
	case j.Work == cacheLine:
		return j.bounce()
	case j.Work == death && !j.Leader:
		return nil, nil // the leader starts a follower of its own
	}
	provider, err := impl.New(impl.Options{Dir: j.Dir, SingleGoroutine: j.Single})
	if err != nil {
		return nil, err
	}
	name, peer := ofi.Addr("follower"), ofi.Addr("leader")
	if j.Leader {
		name, peer = peer, name
	}
	s := &side{job: j, peer: peer}
	var config ofi.Config
	if j.Work == putPong {
		config.Caps = ofi.CapRMA
	}
	if s.ep, err = provider.Open(name, config); err != nil {
		return nil, err
	}
	defer s.ep.Close()
	if j.Work == death {
		return s.death()
	}
	s.meet()
	switch {
	case j.Work == victim:
		time.Sleep(pairTimeout)
		return nil, errors.New("no one killed this process")
	case j.Work == pingPong || j.Work == tail:
		return s.pingPong(), nil
	case j.Work == putPong:
		return s.putPong(), nil
	case j.Work == stream && !j.Leader:
		s.drain()
		return nil, nil
	case !j.Leader:
		s.sink()
		return nil, nil
	case j.Work == stream:
		return s.stream(), nil
	default:
		return s.level(), nil
	}
}

// meet waits until both sides are there. It leaves the entry counts at zero.
func (s *side) meet() {
	check(s.ep.Recv(nil, ofi.Recv{}))
	for {
		err := s.ep.Send(nil, ofi.Send{To: s.peer, Inject: true, Quiet: true})
		if !errors.Is(err, ofi.ErrPeerGone) {
			check(err)
			break
		}
		time.Sleep(time.Millisecond)
	}
	s.awaitRecv(1)
	s.recvs = 0
}

// await reads entries until there have been so many of each kind.
func (s *side) await(sends, recvs uint64) {
	for ep, entries := s.ep, s.entries[:]; s.sends < sends || s.recvs < recvs; {
		var n int
		var err error
		if s.Blocking {
			n, err = ep.Read(context.Background(), entries)
		} else {
			n, err = ep.Poll(entries)
		}
		check(err)
		for i := range n {
			switch entry := &entries[i]; {
			case entry.Err != ofi.OK:
				die(entry.Err)
			case entry.Kind == ofi.EntrySend:
				s.sends++
			default:
				s.recvs++
				s.receipt = entry.Receipt
			}
		}
	}
}

func (s *side) awaitRecv(count uint64) { s.await(0, count) }
func (s *side) awaitSend(count uint64) { s.await(count, 0) }

func (s *side) send(buf []byte, opts *ofi.Send) {
	for {
		if err := s.ep.Send(buf, *opts); err == nil {
			return
		} else if !errors.Is(err, ofi.ErrAgain) {
			check(err)
		}
	}
}

func (s *side) alloc(class ofi.Memory) []byte {
	buf, err := s.ep.(ofi.Allocator).Alloc(s.Size, class)
	check(err)
	return buf
}

func (s *side) buffer() []byte {
	if s.Shared {
		return s.alloc(ofi.SharedMemory)
	}
	return make([]byte, s.Size)
}
