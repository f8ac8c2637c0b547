package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/ofispec/ofispec/internal/calls"
)

// errCut says that the data ended inside an object.
var errCut = errors.New("the object is cut off")

// scanner reads JSON in place, without allocating; BenchmarkMillionLines sets it
// beside encoding/json. The first error sticks and ends all loops.
type scanner struct {
	data  []byte
	pos   int
	depth int
	// newlines counts the line ends passed so far.
	newlines int
	err      error
	// noShortcuts is for the test of shortcut.go.
	noShortcuts bool
}

func (s *scanner) stop(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) failf(format string, args ...any) { s.stop(fmt.Errorf(format, args...)) }

// unexpected reports the byte at pos, unless the data was merely cut off there.
func (s *scanner) unexpected(want string) {
	rest := s.data[s.pos:]
	if isPadding(rest) {
		s.stop(errCut)
		return
	}
	if end := bytes.IndexAny(rest, "\r\n"); end == 0 {
		s.failf("bad JSON: expected %s before the end of the line", want)
	} else if end > 0 {
		rest = rest[:end]
	}
	s.failf("bad JSON: expected %s at %s", want, calls.Quote(rest))
}

// isPadding says whether text is what an editor or a crashed file system
// leaves at the end of a file.
func isPadding(text []byte) bool { return len(bytes.TrimLeft(text, " \t\r\n\x00")) == 0 }

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		c := s.data[s.pos]
		if c > ' ' || c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
		if c == '\n' || c == '\r' && (s.pos+1 == len(s.data) || s.data[s.pos+1] != '\n') {
			s.newlines++
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

// enter starts an object or an array, and says whether it has a first member.
func (s *scanner) enter(opening, closing byte, what string) bool {
	if !s.accept(opening) {
		s.unexpected(what)
		return false
	}
	if s.depth >= maxDepth {
		s.failf("values are nested more than %d deep", maxDepth)
	}
	if s.err != nil || s.accept(closing) {
		return false
	}
	s.depth++
	return true
}

// next says whether another member follows. It forgives a trailing comma.
func (s *scanner) next(closing byte) bool {
	if s.err != nil {
		return false
	}
	comma := s.accept(',')
	if s.accept(closing) {
		s.depth--
		return false
	}
	if !comma {
		s.unexpected(fmt.Sprintf("',' or '%c'", closing))
	}
	return comma
}

// key reads a member's name and its colon.
func (s *scanner) key() []byte {
	if s.peek() != '"' {
		s.unexpected("a field name in double quotes")
		return nil
	}
	name := s.quoted()
	if !s.accept(':') {
		s.unexpected("':'")
	}
	return name
}

// quoted reads the string at pos. The result may alias the data.
func (s *scanner) quoted() []byte {
	data, start := s.data, s.pos
	plain := true
	i := start + 1
	for ; i < len(data) && data[i] >= ' '; i++ {
		switch c := data[i]; {
		case c == '"':
			s.pos = i + 1
			if plain {
				return data[start+1 : i]
			}
			return s.unescape(data[start:s.pos])
		case c == '\\':
			plain = false
			i++
		case c >= utf8.RuneSelf:
			plain = false
		}
	}
	s.pos = min(i, len(data))
	s.unexpected("a closing quote")
	return nil
}

func (s *scanner) unescape(literal []byte) []byte {
	var text string
	if json.Unmarshal(literal, &text) != nil {
		s.failf("bad JSON: a bad escape in %s", calls.Quote(literal))
	}
	return []byte(text)
}

// scalar reads a string, number, boolean or null as text, so that 8 and "8" are alike.
func (s *scanner) scalar() []byte {
	if s.peek() == '"' {
		return s.quoted()
	}
	data, start := s.data, s.pos
	end := start
	for end < len(data) && inWord(data[end]) {
		end++
	}
	s.pos = end
	word := data[start:end]
	switch {
	case end == len(data) || data[end] <= ' ' && isPadding(data[end:]):
		s.stop(errCut)
	case len(word) == 0:
		s.unexpected("a string, a number or a boolean")
	case word[0] > '9' && !isKeyword(word):
		s.failf("bad JSON: %s is not a number, true, false or null, and has no double quotes", calls.Quote(word))
	}
	return word
}

func inWord(c byte) bool {
	return c-'0' < 10 || (c|0x20)-'a' < 26 || c == '-' || c == '+' || c == '.' || c == '_'
}

func isKeyword(word []byte) bool {
	return bytes.EqualFold(word, []byte("true")) || bytes.EqualFold(word, []byte("false")) ||
		bytes.EqualFold(word, []byte("null"))
}

// null reads a null if one is next.
func (s *scanner) null() bool {
	if s.peek()|0x20 != 'n' {
		return false
	}
	s.scalar() // null is the only keyword that starts so
	return true
}

// skip reads any value.
func (s *scanner) skip() {
	switch s.peek() {
	case '{':
		for more := s.enter('{', '}', "an object"); more; more = s.next('}') {
			s.key()
			s.skip()
		}
	case '[':
		for more := s.enter('[', ']', "a list"); more; more = s.next(']') {
			s.skip()
		}
	default:
		s.scalar()
	}
}
