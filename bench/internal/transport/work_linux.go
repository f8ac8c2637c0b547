package transport

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
	"golang.org/x/sys/unix"
)

// bounce passes a counter back and forth with nothing but a store and a load: the limit for any transport.
func (j job) bounce() ([]float64, error) {
	file, err := os.OpenFile(filepath.Join(j.Dir, "line"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := file.Truncate(4096); err != nil {
		return nil, err
	}
	mem, err := unix.Mmap(int(file.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	ping, pong := (*atomic.Uint64)(unsafe.Pointer(&mem[0])), (*atomic.Uint64)(unsafe.Pointer(&mem[8]))
	if !j.Leader {
		for seen := uint64(0); seen < lastMessage; {
			if number := ping.Load(); number != seen {
				seen = number
				pong.Store(number)
			}
		}
		return nil, nil
	}
	c := j.newClock()
	for number := uint64(0); number < lastMessage; {
		number = c.next()
		for ping.Store(number); pong.Load() != number; { //nolint:revive // spinning is the point
		}
	}
	return []float64{c.each() / 2}, nil
}

// pingPong sends tagged messages in turn. Like the peers' tools, it injects the short ones.
func (s *side) pingPong() []float64 {
	out, in := pattern(s.buffer()), s.buffer()
	short := s.Size <= s.ep.Config().InjectSize
	send := ofi.Send{To: s.peer, Tag: ofi.Some[uint64](1), Inject: short, Quiet: short}
	recv := ofi.Recv{Filter: ofi.Filter{Tag: send.Tag}}
	var trips []time.Duration
	if s.Work == tail {
		trips = slices.Repeat([]time.Duration{0}, 1<<20)[:0]
	}
	c := s.newClock()
	var number uint64
	check(s.ep.Recv(in, recv))
	for count := uint64(1); number < lastMessage; count++ {
		var start time.Duration
		if s.Leader {
			if number = c.next(); trips != nil {
				start = time.Since(c.start)
			}
		} else {
			s.awaitRecv(count)
			number = s.verify(in, count)
		}
		s.stamp(out, number)
		s.send(out, &send)
		// The next receive is posted while the message is in flight.
		if count > 1 && s.Leader || !s.Leader && number < lastMessage {
			check(s.ep.Recv(in, recv))
		}
		if !short {
			s.awaitSend(count)
		}
		if s.Leader {
			s.awaitRecv(count)
			s.verify(in, count)
			if len(trips) < cap(trips) && c.firstTimed != 0 {
				trips = append(trips, time.Since(c.start)-start)
			}
		}
	}
	oneWay := c.each() / 2
	if !bytes.Equal(in, out) {
		check(errors.New("the last message is damaged"))
	}
	if len(trips) == 0 {
		return []float64{oneWay}
	}
	slices.Sort(trips)
	percentile := func(thousandths int) float64 { return float64(trips[len(trips)*thousandths/1000]) / 2 }
	return []float64{percentile(500), percentile(990), percentile(999)}
}

// stream sends tagged messages one way as fast as credits allow, each into a receive of its own.
func (s *side) stream() []float64 {
	send := ofi.Send{To: s.peer, Tag: ofi.Some[uint64](1), Inject: true, Quiet: true}
	if s.Leader {
		out, c := s.buffer(), s.newClock()
		check(s.ep.Recv(nil, ofi.Recv{}))
		for number := uint64(0); number < lastMessage; {
			number = c.next()
			s.stamp(out, number)
			s.send(out, &send)
		}
		s.awaitRecv(1)
		return []float64{c.each()}
	}
	recv := ofi.Recv{Filter: ofi.Filter{Tag: send.Tag}}
	var window [len(s.entries)][]byte
	for i := range window {
		window[i] = s.buffer()
		check(s.ep.Recv(window[i], recv))
	}
	for done := uint64(0); ; {
		for s.read(s.entries[:]); done < s.recvs; done++ {
			in := window[done%uint64(len(window))]
			if s.verify(in, done+1) >= lastMessage {
				s.send(nil, &ofi.Send{To: s.peer, Inject: true, Quiet: true})
				return nil
			}
			check(s.ep.Recv(in, recv))
		}
	}
}

// level sends one message at a time and waits for its entry. The receiver always has a receive posted.
func (s *side) level() []float64 {
	if s.Leader {
		out, c := s.buffer(), s.newClock()
		send := ofi.Send{To: s.peer, Context: 1, Level: s.Level}
		for number := uint64(0); number < lastMessage; {
			number = c.next()
			s.stamp(out, number)
			s.send(out, &send)
			s.awaitSend(c.number)
		}
		return []float64{c.each()}
	}
	recv := ofi.Recv{Persistent: s.Level == ofi.LevelPersistent}
	var window [2][]byte
	for i := range window {
		if window[i] = s.buffer(); recv.Persistent {
			window[i] = s.alloc(ofi.PersistentMemory)
		}
		check(s.ep.Recv(window[i], recv))
	}
	for count := uint64(1); ; count++ {
		s.awaitRecv(count)
		in := window[(count-1)%2]
		number := s.verify(in, count)
		if s.Level == ofi.LevelCommit {
			check(s.ep.Commit(s.receipt))
		}
		if number >= lastMessage {
			return nil
		}
		check(s.ep.Recv(in, recv))
	}
}
