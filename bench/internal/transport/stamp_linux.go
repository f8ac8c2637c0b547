package transport

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// Each message carries its number at the start of every page and in its last
// word, and the receiver checks them all. The rest is a pattern, checked at the
// end. With Rewrite, every word of every message is the number.
const (
	stampEvery = 4096
	// lastMessage, added to a number, tells the follower to stop.
	lastMessage = 1 << 63
)

func pattern(buf []byte) []byte {
	for i := range buf {
		buf[i] = byte(i*7 + i>>8)
	}
	return buf
}

func (s *side) stamp(buf []byte, number uint64) {
	binary.LittleEndian.PutUint64(buf[len(buf)-8:], number)
	for at := 0; at < len(buf)-8; at += stampEvery {
		binary.LittleEndian.PutUint64(buf[at:], number)
	}
	if s.Rewrite {
		for n := 8; n < len(buf); n *= 2 {
			copy(buf[n:], buf[:n])
		}
	}
}

// verify returns the number that a message carries, which must be the expected one, perhaps marked as the last.
func (s *side) verify(buf []byte, expected uint64) uint64 {
	number := binary.LittleEndian.Uint64(buf[len(buf)-8:])
	ok := number&^lastMessage == expected
	for at := 0; at < len(buf)-8; at += stampEvery {
		ok = ok && binary.LittleEndian.Uint64(buf[at:]) == number
	}
	if !ok || s.Rewrite && !bytes.Equal(buf[8:], buf[:len(buf)-8]) {
		check(fmt.Errorf("message %d is damaged", expected))
	}
	return number
}
