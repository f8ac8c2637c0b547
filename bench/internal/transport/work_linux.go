package transport

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

var tag = ofi.Some[uint64](1)

// pingPong sends tagged messages in turn. Like the peers' tools, it injects the short ones.
func (s *side) pingPong() []float64 {
	out, in := pattern(s.buffer()), s.buffer()
	short := s.Size <= s.ep.Config().InjectSize
	send := ofi.Send{To: s.peer, Tag: tag, Inject: short, Quiet: short}
	recv := ofi.Recv{Filter: ofi.Filter{Tag: tag}}
	var trips []time.Duration
	if s.Work == tail {
		trips = slices.Repeat([]time.Duration{0}, 1<<20)[:0]
	}
	// Each turn is a send, and then, while that is in flight, the check of the last
	// message and all that the next one needs. The leader has one turn's start.
	c, ep := s.newClock(), s.ep
	number, expected := uint64(1), uint64(1)
	if s.Leader {
		number = c.next()
	}
	s.stamp(out, number)
	check(ep.Recv(in, recv))
	for count, last := uint64(1), time.Duration(0); ; count++ {
		switch {
		case s.Leader && count == 1:
		case short && !s.Blocking:
			// The only entry to come is the receive's, and the answer need not wait for a look at it.
			for n, err := 0, error(nil); n == 0; check(err) {
				n, err = ep.Poll(s.entries[:])
			}
		default:
			s.awaitRecv(expected)
		}
		check(ep.Send(out, send))
		if trips != nil && s.Leader {
			now := time.Since(c.origin)
			if len(trips) < cap(trips) && c.firstTimed != 0 {
				trips = append(trips, now-last)
			}
			last = now
		}
		if !s.Leader || count > 1 {
			s.recvs = expected
			number |= s.verify(in, expected) & lastMessage
			if expected++; s.Leader || number < lastMessage {
				check(ep.Recv(in, recv))
			}
		}
		if !short {
			s.awaitSend(count)
		}
		if number >= lastMessage {
			break
		}
		if number++; s.Leader {
			number = c.next()
		}
		s.stamp(out, number)
	}
	// The clock stops where in a turn it started, so that it covers whole round trips.
	oneWay := c.each() / 2
	if s.Leader {
		s.awaitRecv(expected)
	}
	// The stamps differ only in the mark of the last message.
	s.stamp(out, s.verify(in, number&^lastMessage))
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

// stream sends messages one way as fast as credits allow.
func (s *side) stream() []float64 {
	send := ofi.Send{To: s.peer, Tag: tag, Inject: true, Quiet: true}
	out, c, ep := s.buffer(), s.newClock(), s.ep
	check(s.ep.Recv(nil, ofi.Recv{}))
	for number := uint64(0); number < lastMessage; {
		number = c.next()
		s.stamp(out, number)
		if err := ep.Send(out, send); err != nil {
			s.send(out, &send)
		}
	}
	s.awaitRecv(1)
	return []float64{c.each()}
}

// drain is the follower of stream. It keeps a window of receives posted, and answers the last message.
func (s *side) drain() {
	ep, recv := s.ep, ofi.Recv{Filter: ofi.Filter{Tag: tag}}
	var window [len(s.entries)][8]byte
	for i := range window {
		check(ep.Recv(window[i][:], recv))
	}
	for expected := uint64(1); ; {
		n, err := ep.Poll(s.entries[:])
		check(err)
		for i := range n {
			in := window[(expected-1)%uint64(len(window))][:]
			if number := binary.LittleEndian.Uint64(in); number != expected || s.entries[i].Err != ofi.OK {
				if s.verify(in, expected) < lastMessage {
					check(s.entries[i].Err)
				}
				s.send(nil, &ofi.Send{To: s.peer, Inject: true, Quiet: true})
				return
			}
			expected++
			check(ep.Recv(in, recv))
		}
	}
}

// level sends one message at a time, and waits for its entry.
func (s *side) level() []float64 {
	send := ofi.Send{To: s.peer, Tag: tag, Context: 1, Level: s.Level}
	out, c := s.buffer(), s.newClock()
	for number := uint64(0); number < lastMessage; {
		number = c.next()
		s.stamp(out, number)
		s.send(out, &send)
		s.awaitSend(c.number)
	}
	each := c.each()
	check(s.ep.Recv(nil, ofi.Recv{}))
	s.awaitRecv(1)
	return []float64{each}
}

// sink is the follower of level. It is drain for any kind of receive.
func (s *side) sink() {
	recv := ofi.Recv{Filter: ofi.Filter{Tag: tag}, Persistent: s.Level == ofi.LevelPersistent}
	var window [len(s.entries)][]byte
	for i := range window {
		if window[i] = s.buffer(); recv.Persistent {
			window[i] = s.alloc(ofi.PersistentMemory)
		}
		check(s.ep.Recv(window[i], recv))
	}
	for done := uint64(0); ; {
		s.awaitRecv(done + 1)
		if s.Level == ofi.LevelCommit {
			check(s.ep.Commit(s.receipt))
		}
		for ; done < s.recvs; done++ {
			in := window[done%uint64(len(window))]
			if s.verify(in, done+1) >= lastMessage {
				s.send(nil, &ofi.Send{To: s.peer, Inject: true, Quiet: true})
				return
			}
			check(s.ep.Recv(in, recv))
		}
	}
}
