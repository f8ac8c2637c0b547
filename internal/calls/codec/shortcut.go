package codec

import (
	"encoding/binary"
	"math/bits"

	"github.com/ofispec/ofispec/internal/calls"
)

// Most of a file is short field names and plain numbers, as [Write] spells them.
// The shortcuts here read those, and leave anything else untouched for the
// general scanner. FuzzShortcuts holds them to its results.

// shortKey is a field's name and closing quote, as the bytes of one word.
type shortKey struct {
	word  uint64
	field calls.Field
}

// goldenRatio stirs all the bits of a word into the top ones of its product.
const goldenRatio = 0x9e3779b97f4a7c15

func keySlot(word uint64) uint64 { return word * goldenRatio >> 54 }

// shortKeys is a hash table. A name that loses its slot merely takes the long way.
var shortKeys = func() (table [1 << 10]shortKey) {
	for f := range calls.AllFields.Each() {
		var bytes [8]byte
		if key := f.String() + `"`; copy(bytes[:], key) == len(key) {
			word := binary.LittleEndian.Uint64(bytes[:])
			table[keySlot(word)] = shortKey{word, f}
		}
	}
	return table
}()

// plainKey reads the name of a legal field and its colon, if a value follows
// at once and is no null. Otherwise it returns 0.
func (s *scanner) plainKey(legal calls.Fields) calls.Field {
	const ones, longest = 0x0101010101010101, len(`"1234567":x`)
	rest := s.data[s.pos:]
	if len(rest) < longest || rest[0] != '"' || s.noShortcuts {
		return 0
	}
	word := binary.LittleEndian.Uint64(rest[1:])
	x := word ^ ones*'"'
	quotes := (x - ones) &^ x & (ones << 7) // the lowest bit is in the first quote
	word &= quotes ^ (quotes - 1)
	key, colon := &shortKeys[keySlot(word)], bits.TrailingZeros64(quotes)/8+2
	if key.word != word || !legal.Has(key.field) || rest[colon] != ':' || rest[colon+1] <= ' ' || rest[colon+1]|0x20 == 'n' {
		return 0
	}
	s.pos += colon + 1
	return key.field
}

// plainNumber reads digits that end a member, and are within the limit.
func (s *scanner) plainNumber(limit uint64) (n uint64, ok bool) {
	rest := s.data[s.pos:]
	for i, c := range rest[:min(len(rest), safeDigits+1)] {
		if c-'0' <= 9 {
			n = n*10 + uint64(c-'0')
			continue
		}
		if ok = i > 0 && (c == ',' || c == '}') && n <= limit && !s.noShortcuts; ok {
			s.pos += i
		}
		break
	}
	return n, ok
}

// plainComma reads a comma that another field follows at once.
func (s *scanner) plainComma() bool {
	rest := s.data[s.pos:]
	if len(rest) < 2 || rest[0] != ',' || rest[1] != '"' || s.err != nil || s.noShortcuts {
		return false
	}
	s.pos++
	return true
}
