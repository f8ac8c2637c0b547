package codec

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"

	"github.com/ofispec/ofispec/internal/calls"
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
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Reader(in), nil
	case head == "\xfe\xff" || head[0] == 0 && head[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder().Reader(in), nil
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
		return 0, &calls.Error{Cause: fmt.Sprintf("the gzip data expands beyond %d MiB and %d times its size; unpack it first if that is intended",
			gzipFreeBytes>>20, maxGzipRatio)}
	}
	return b.unpacked.Read(p)
}
