package history_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
)

func requirePrintable(t *testing.T, text string) {
	require.False(t, strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), "%q", text)
}

// FuzzParse demands harmless messages, and that whatever is accepted survives a round trip.
func FuzzParse(f *testing.F) {
	f.Add([]byte(fixture(f)))
	f.Add([]byte(gzipped(opens)))
	f.Add([]byte(asUTF16(binary.BigEndian, opens)))
	f.Add([]byte("[" + file(openA, openB, sendAB+`,'ctx':'0x1','tag':1e3,'x':[{},null]`) + "]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, warnings, err := history.Parse(bytes.NewReader(data))
		for _, w := range warnings {
			requirePrintable(t, w.String())
		}
		if err != nil {
			requirePrintable(t, err.Error())
			return
		}
		var written bytes.Buffer
		require.NoError(t, history.Write(&written, h))
		for i := range h.Calls {
			h.Calls[i].Line = i + 2
		}
		require.Equal(t, h, parseCleanly(t, written.String()))
	})
}

// FuzzScanner holds the scanner to encoding/json: it must get past any shallow JSON value.
func FuzzScanner(f *testing.F) {
	f.Add(`{"a":[1.5e-3,true,null,"\"\\\u00e9"],"":{}}`)
	f.Fuzz(func(t *testing.T, value string) {
		if !json.Valid([]byte(value)) || strings.Count(value, "[")+strings.Count(value, "{") > 30 {
			return
		}
		var c history.Call
		require.NoError(t, c.UnmarshalJSON([]byte(`{"x":`+value+`,"op":"idle"}`)))
		require.Equal(t, history.Call{Op: history.Idle}, c)
	})
}
