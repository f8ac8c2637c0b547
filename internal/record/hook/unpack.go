package hook

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// The most words that a packed struct has, and the most bytes that a tail other than entries has.
const (
	maxWords = 32
	maxTail  = 64 << 10
)

// An unpacker gives back the records that the hook packed, as src/format.h describes.
type unpacker struct {
	in      *bufio.Reader
	records [256][maxWords]uint64 // the last of each function
	entry   [entrySize / 8]uint64
	out     []byte
	err     error
}

// more reports whether next has a record or an error to give.
func (u *unpacker) more() bool {
	_, err := u.in.Peek(1)
	return !errors.Is(err, io.EOF)
}

// next returns a record, which is valid until it is called again.
func (u *unpacker) next() ([]byte, error) {
	u.out = u.out[:0]
	function, words := u.byte(), int(u.byte())
	if u.err == nil && (words == 0 || words > maxWords) {
		return nil, fmt.Errorf("a record has %d words", words)
	}
	last := &u.records[function]
	u.unpack(last[:words])
	size, kind := int64(uint32(last[0])), uint16(last[0]>>32)
	switch tail := size - int64(len(u.out)); {
	case u.err != nil:
	case tail >= 0 && kind == kindRead && tail%entrySize == 0:
		for ; tail > 0 && u.err == nil; tail -= entrySize {
			u.unpack(u.entry[:])
		}
	case tail >= 0 && kind != kindRead && tail <= maxTail:
		for ; tail > 0 && u.err == nil; tail-- {
			u.out = append(u.out, u.byte())
		}
	default:
		return nil, fmt.Errorf("a record has the size %d", size)
	}
	if errors.Is(u.err, io.EOF) {
		u.err = io.ErrUnexpectedEOF
	}
	return u.out, u.err
}

func (u *unpacker) byte() (b byte) {
	if u.err == nil {
		b, u.err = u.in.ReadByte()
	}
	return b
}

// unpack applies the next changes to words, and adds them to the record.
func (u *unpacker) unpack(words []uint64) {
	var changed uint32
	for i := 0; i < len(words); i += 8 {
		changed |= uint32(u.byte()) << i
	}
	for i := range words {
		if changed>>i&1 != 0 && u.err == nil {
			var change int64
			change, u.err = binary.ReadVarint(u.in)
			words[i] += uint64(change)
		}
		u.out = binary.LittleEndian.AppendUint64(u.out, words[i])
	}
}
