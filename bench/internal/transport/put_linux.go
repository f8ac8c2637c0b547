package transport

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/ofispec/ofispec/ofi"
)

// putPong passes a number back and forth as ucp_put_lat does: each side puts
// into the other's region, and spins until its own word changes.
func (s *side) putPong() []float64 {
	rma, mine := s.ep.(ofi.RMA), s.alloc(ofi.SharedMemory)
	region, err := rma.Register(mine, ofi.Register{Access: ofi.RemoteWrite})
	check(err)
	word := (*atomic.Uint64)(unsafe.Pointer(&mine[0]))
	put := ofi.Put{To: s.peer, At: s.exchange(region.Remote()), Inject: true, Quiet: true}
	out, c := make([]byte, 8), s.newClock()
	for number := uint64(0); number < lastMessage; {
		previous := number
		if s.Leader {
			number = c.next()
		} else {
			number = successor(word, previous)
		}
		binary.NativeEndian.PutUint64(out, number)
		check(rma.Put(out, put))
		if s.Leader {
			successor(word, previous)
		}
	}
	return []float64{c.each() / 2}
}

// successor spins until the word changes, and returns its new value, which must be the next number.
func successor(word *atomic.Uint64, previous uint64) uint64 {
	number := word.Load()
	for number == previous {
		number = word.Load()
	}
	if number&^lastMessage != previous+1 {
		die(fmt.Errorf("put %d is damaged", previous+1))
	}
	return number
}

// exchange tells the peer where this side's region is, and learns the same of it.
func (s *side) exchange(mine ofi.Remote) (theirs ofi.Remote) {
	out, err := binary.Append(nil, binary.NativeEndian, mine)
	check(err)
	in := make([]byte, len(out))
	check(s.ep.Recv(in, ofi.Recv{}))
	s.send(out, &ofi.Send{To: s.peer, Level: ofi.LevelDelivery})
	s.await(1, 1)
	_, err = binary.Decode(in, binary.NativeEndian, &theirs)
	check(err)
	return theirs
}
