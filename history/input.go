package history

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// plainText undoes gzip and UTF-16. A byte order mark is left for the parser,
// which must skip those of concatenated files anyway.
func plainText(r io.Reader) (io.Reader, error) {
	in := bufio.NewReader(r)
	head, err := peekTwo(in)
	if head == "\x1f\x8b" {
		packed := &countingReader{Reader: in}
		unpacked, gzipErr := gzip.NewReader(packed)
		if gzipErr != nil {
			return nil, gzipErr
		}
		in = bufio.NewReader(&boundedExpansion{packed: packed, unpacked: countingReader{Reader: unpacked}})
		head, err = peekTwo(in)
	}
	switch {
	case len(head) < 2:
		return in, err
	case head == "\xff\xfe" || head[0] != 0 && head[1] == 0:
		return &utf16Reader{in: in, order: binary.LittleEndian}, nil
	case head == "\xfe\xff" || head[0] == 0 && head[1] != 0:
		return &utf16Reader{in: in, order: binary.BigEndian}, nil
	}
	return in, nil
}

func peekTwo(in *bufio.Reader) (string, error) {
	head, err := in.Peek(2)
	if err == io.EOF {
		err = nil
	}
	return string(head), err
}

type countingReader struct {
	io.Reader
	count int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}

// boundedExpansion stops a small gzip file from filling the memory.
type boundedExpansion struct {
	packed   *countingReader
	unpacked countingReader
}

func (b *boundedExpansion) Read(p []byte) (int, error) {
	if b.unpacked.count > max(gzipFreeBytes, maxGzipRatio*b.packed.count) {
		return 0, &Error{Cause: fmt.Sprintf("the gzip data expands beyond %d MiB and %d times its size; unpack it first if that is intended",
			gzipFreeBytes>>20, maxGzipRatio)}
	}
	return b.unpacked.Read(p)
}

// utf16Reader turns UTF-16 into UTF-8.
type utf16Reader struct {
	in    *bufio.Reader
	order binary.ByteOrder
	out   bytes.Buffer
	err   error
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	for u.out.Len() < len(p) && u.err == nil {
		u.decodeRune()
	}
	if u.out.Len() == 0 {
		return 0, u.err
	}
	return u.out.Read(p)
}

func (u *utf16Reader) decodeRune() {
	units, err := u.in.Peek(4)
	if len(units) < 2 {
		u.err = err
		return
	}
	r, width := rune(u.order.Uint16(units)), 2
	if utf16.IsSurrogate(r) && len(units) == 4 {
		if r = utf16.DecodeRune(r, rune(u.order.Uint16(units[2:]))); r != utf8.RuneError {
			width = 4
		}
	}
	u.out.WriteRune(r)
	_, u.err = u.in.Discard(width)
}
