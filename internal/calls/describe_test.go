package calls

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDescribe(t *testing.T) {
	how := Sampling{Periods: []int{1, 2}, Whole: 5, Edge: 2, Inner: func(yield func(from, to int) bool) {
		_ = yield(1, 3) && yield(5, 6) && yield(6, 7) && yield(9, 11)
	}}
	for text, want := range map[string]Content{
		"":               {},
		"aaaaaaa":        {Bytes: []byte("a")},
		"abababa":        {Bytes: []byte("ab")},
		"abcde":          {Bytes: []byte("abcde")},
		"abcdefghij":     {Samples: []Sample{{0, []byte("abc")}, {5, []byte("fg")}, {8, []byte("ij")}}},
		"abcdefghijklmn": {Samples: []Sample{{0, []byte("abc")}, {5, []byte("fg")}, {9, []byte("jk")}, {12, []byte("mn")}}},
	} {
		buf := []byte(text)
		got := Describe(buf, how)
		clear(buf)
		assert.Equal(t, want, got, text)
	}
}
