package soak

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// id names a message, and decides its length and every byte.
type id struct{ round, seq uint32 }

const (
	idSize = 8
	maxLen = 320 << 10
)

// lengths has inline, eager and long messages. The last laps the stream, in pieces of more than one size.
var lengths = [...]int{idSize, 48, 49, 1000, 16 << 10, 16<<10 + 1, 48 << 10, maxLen}

func (m id) mix() uint64 { return (uint64(m.round)<<32 | uint64(m.seq) + 1) * 0x9e3779b97f4a7c15 }

// shared says whether the message is sent from shared memory, and so copied once if it is long.
func (m id) shared() bool { return m.mix()>>20&1 == 1 }

// write puts the message at the start of buf, and returns that part.
func (m id) write(buf []byte) []byte {
	if m.seq == 0 {
		return m.fill(buf, idSize)
	}
	return m.fill(buf, lengths[m.mix()>>40%uint64(len(lengths))])
}

// fill is write for a length of the caller's choice.
func (m id) fill(buf []byte, n int) []byte {
	word := m.mix()
	binary.LittleEndian.PutUint32(buf, m.round)
	binary.LittleEndian.PutUint32(buf[4:], m.seq)
	for at := idSize; at < n; at += 8 {
		binary.LittleEndian.PutUint64(buf[at:], word+uint64(at))
	}
	return buf[:n]
}

var expected [maxLen]byte

// identify returns the message that data is, or an error if it is torn.
func identify(data []byte) (id, error) {
	if len(data) < idSize {
		return id{}, fmt.Errorf("a torn message of %d bytes", len(data))
	}
	m := id{binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])}
	if !bytes.Equal(data, m.write(expected[:])) {
		return m, fmt.Errorf("a torn message of %d bytes, which begins as %+v", len(data), m)
	}
	return m, nil
}
