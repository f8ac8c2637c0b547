package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// stream finds the top-level objects of a file: one to a line, spread over
// many, or in an array.
type stream struct {
	decoder
	in     io.Reader
	window bytes.Buffer
	ended  bool
	// cut says that the file ended early: inside an object, an array or its gzip data.
	cut     bool
	inArray bool
	// line is where the current object starts.
	line int
}

const byteOrderMark = "\ufeff"

var errTooLong = fmt.Errorf("the line or object is longer than the limit of %d MiB", maxObjectBytes>>20)

// refill has the scanner see the longest legal object, or all that is left,
// so that no object needs to be scanned in pieces.
func (s *stream) refill() error {
	s.window.Next(s.pos)
	if !s.ended && s.window.Len() <= maxObjectBytes {
		_, err := io.CopyN(&s.window, s.in, maxObjectBytes+maxObjectBytes/2)
		s.ended = err != nil
		if errors.Is(err, io.ErrUnexpectedEOF) {
			s.cut = true
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	s.data, s.pos = s.window.Bytes(), 0
	if len(s.data) > maxObjectBytes {
		s.data = s.data[:maxObjectBytes]
		if s.data[maxObjectBytes-1] == '\r' { // its line feed would be counted again
			s.data = s.data[:maxObjectBytes-1]
		}
	}
	return nil
}

func (s *stream) seesEnd() bool { return s.ended && len(s.data) == s.window.Len() }

// nextObject reads the next whole object, or gives io.EOF. An error in the
// text is left in s.err.
func (s *stream) nextObject(o *object) error {
	for s.err == nil {
		if err := s.refill(); err != nil {
			return err
		}
		c := s.peek()
		s.line = s.newlines + 1
		switch rest := s.data[s.pos:]; {
		case c == '{' && s.pos == 0:
			return s.wholeObject(o)
		case s.pos > 0: // start again, with a full window
		case c == '#' || bytes.HasPrefix(rest, []byte("//")):
			s.skipComment()
		case c == ',':
			s.pos++
		case c == '[' && !s.inArray, c == ']' && s.inArray:
			s.inArray = !s.inArray
			s.pos++
		case bytes.HasPrefix(rest, []byte(byteOrderMark)):
			s.pos += len(byteOrderMark)
		case !isPadding(rest):
			s.unexpected("an object")
		case s.seesEnd():
			s.cut = s.cut || s.inArray
			return io.EOF
		case len(rest) > 0:
			s.failf("the file holds NUL bytes, not JSON")
		}
	}
	return nil
}

func (s *stream) skipComment() {
	if s.pos = bytes.IndexAny(s.data, "\r\n"); s.pos >= 0 {
		return
	}
	if s.pos = len(s.data); !s.seesEnd() {
		s.err = errTooLong
	}
}

func (s *stream) wholeObject(o *object) error {
	*o, s.strays = object{}, s.strays[:0]
	s.object(o, lineFields)
	switch {
	case s.err == nil:
		s.peek() // so that the next object starts its window
	case errors.Is(s.err, errCut) && s.seesEnd():
		s.err, s.cut = nil, true
		return io.EOF
	case errors.Is(s.err, errCut):
		s.err = errTooLong
	}
	return nil
}
