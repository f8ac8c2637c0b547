package codec

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzShortcuts(f *testing.F) {
	fixture, err := os.ReadFile("../../../history/testdata/v1.jsonl")
	require.NoError(f, err)
	for line := range strings.Lines(string(fixture)) {
		f.Add(line)
	}
	for _, members := range []string{
		`"len":1,"len":2`, `"len":null`, `"len": NULL`, `"len" :1`, `"len":1099511627777`, `"len":,"ctx":1`, `"len":1e3`,
		`"ctx":9999999999999999999`, `"ctx":18446744073709551616`, `"kind":1`, `"entries":[{"op":1,"kind":"send"}]`,
	} {
		f.Add(`{` + members + `,"op":"recv"}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		decode := func(noShortcuts bool) (d decoder, o object) {
			d.data, d.noShortcuts = []byte(text), noShortcuts
			d.object(&o)
			d.noShortcuts = false
			return d, o
		}
		wantDecoder, want := decode(true)
		gotDecoder, got := decode(false)
		require.Equal(t, wantDecoder, gotDecoder)
		require.Equal(t, want, got)
	})
}
