package history_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
)

const opens = `{"op":"open","ep":"A"}` + "\n" + `{"op":"open","ep":"B"}` + "\n"

func parseCleanly(t *testing.T, text string) *history.History {
	t.Helper()
	h, warnings, err := history.Parse(strings.NewReader(text))
	require.NoError(t, err)
	require.Empty(t, warnings)
	return h
}

func asUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func replace(pattern, with, text string) string {
	return regexp.MustCompile(pattern).ReplaceAllString(text, with)
}

func TestSavedFormsKeepTheirLines(t *testing.T) {
	clean := fixture(t)
	for name, text := range map[string]string{
		"BOM":                 "\ufeff" + clean,
		"BOM on each line":    replace(`(?m)^\{`, "\ufeff{", clean),
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline":    strings.TrimSpace(clean),
		"comments":            strings.Replace(clean, "}\n", "} // header\n", 1) + "# {\"op\":\"idle\"}",
		"trailing NULs":       clean + "\x00\x00\x00",
		"UTF-16LE":            asUTF16(binary.LittleEndian, "\ufeff"+clean),
		"UTF-16BE":            asUTF16(binary.BigEndian, "\ufeff"+clean),
		"UTF-16 with no BOM":  asUTF16(binary.LittleEndian, clean),
		"gzip":                gzipped(clean),
		"gzipped UTF-16":      gzipped(asUTF16(binary.LittleEndian, "\ufeff"+clean)),
		"array":               "[" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", ",\n") + "]",
		"trailing commas":     strings.ReplaceAll(clean, "}\n", ",},\n"),
		"upper-case names":    regexp.MustCompile(`"\w+":`).ReplaceAllStringFunc(clean, strings.ToUpper),
		"upper-case values":   regexp.MustCompile(`"(op|kind|level|result|type|err|profile|ctx)":"\w+"|true`).ReplaceAllStringFunc(clean, strings.ToUpper),
		"lower-case peers":    regexp.MustCompile(`"(to|src|from|peer)":"\w"`).ReplaceAllStringFunc(clean, strings.ToLower),
		"camel-case names":    strings.NewReplacer("tx_size", "txSize", "min_multi_recv", "minMultiRecv").Replace(clean),
		"values as strings":   replace(`:(\d+|true)`, `:"$1"`, clean),
		"numbers as floats":   replace(`:(\d+)`, `:$1.0`, clean),
		"exponents":           replace(`:(\d+)`, `:${1}0e-1`, clean),
		"null for absent":     strings.ReplaceAll(clean, `{"op"`, `{"tag":null,"end":null,"colour":null,"op"`),
		"op last":             replace(`(?m)^\{("op":"\w+"),(.*)\}$`, `{$2,$1}`, clean),
		"escapes":             strings.ReplaceAll(clean, `"op"`, `"\u006fp"`),
		"libfabric spellings": strings.NewReplacer(`"truncated"`, `"FI_ETRUNC"`, `"closed"`, `"-FI_ENOTCONN"`, `"type":"msg"`, `"type":"FI_EP_MSG"`).Replace(clean),
	} {
		t.Run(name, func(t *testing.T) {
			require.NotEqual(t, clean, text)
			assert.Equal(t, fixtureHistory(), parseCleanly(t, text))
		})
	}
}

func TestLineIsWhereTheObjectStarts(t *testing.T) {
	want := fixtureHistory()
	var file bytes.Buffer
	for i, line := range strings.Split(strings.TrimSpace(fixture(t)), "\n") {
		if i > 0 {
			want.Calls[i-1].Line = 1 + strings.Count(file.String(), "\n")
		}
		require.NoError(t, json.Indent(&file, []byte(line), "", "  "))
		file.WriteString("\n\n")
	}
	assert.Equal(t, want, parseCleanly(t, file.String()))
}

func TestObjectsOnOneLineAreNumberedApart(t *testing.T) {
	h, warnings, err := history.Parse(strings.NewReader("[" + strings.ReplaceAll(strings.TrimSpace(fixture(t)), "\n", ",") + "]"))
	require.NoError(t, err)
	assert.Equal(t, fixtureHistory(), h)
	assert.Equal(t, `[line 1: this line holds several objects; they are numbered as if each had a line of its own]`, fmt.Sprint(warnings))

	const idle = `{"op":"idle"}`
	h, _, err = history.Parse(strings.NewReader(idle + idle + "\n" + idle + "\n\n\n" + idle))
	require.NoError(t, err)
	assert.Equal(t, []history.Call{
		{Op: history.Idle, Line: 1}, {Op: history.Idle, Line: 2}, {Op: history.Idle, Line: 3}, {Op: history.Idle, Line: 5},
	}, h.Calls)
}

func TestUTF16CutInsideACharacter(t *testing.T) {
	text := asUTF16(binary.LittleEndian, opens+`{"op":"idle"}`)
	h, warnings, err := history.Parse(strings.NewReader(text[:len(text)-1]))
	require.NoError(t, err)
	assert.Len(t, h.Calls, 2)
	assert.Len(t, warnings, 1)
}

func TestEquivalentLines(t *testing.T) {
	for spelled, plain := range map[string]string{
		`{"op":"fi_tsend","ep":"A","to":"B","len":1,"level":"FI_DELIVERY_COMPLETE","result":"-FI_EAGAIN"}`: `{"op":"send","ep":"A","to":"B","len":1,"level":"delivery","result":"again"}`,
		`{"op":"send","ep":"A","to":"B","len":"010","level":"FI_COMMIT_COMPLETE","result":0}`:              `{"op":"send","ep":"A","to":"B","len":10,"level":"persistent"}`,
		`{"op":"read","ep":"A","result":"-FI_EAGAIN"}`:                                                     `{"op":"read","ep":"A","entries":[]}`,
		`{"op":"recv","ep":"A","len":1,"from":"FI_ADDR_UNSPEC","ctx":18446744073709551615,"multi":0}`:      `{"op":"recv","ep":"A","len":1,"ctx":"0xFFFFFFFFFFFFFFFF"}`,
	} {
		assert.Equal(t, parseCleanly(t, opens+plain), parseCleanly(t, opens+spelled))
	}
}

func TestEveryCutKeepsTheWholeCalls(t *testing.T) {
	clean := fixture(t)
	for size := strings.Index(clean, `{"op":"recv"`); size < len(clean); size++ {
		cut := clean[:size]
		lines, inLine := strings.Count(cut, "\n"), !strings.HasSuffix(cut, "\n")
		if clean[size] == '\n' {
			lines, inLine = lines+1, false
		}
		for _, padding := range []string{"", "\n", "\x00\x00"} {
			h, warnings, err := history.Parse(strings.NewReader(cut + padding))
			require.NoError(t, err, "%q", cut[size-20:]+padding)
			require.Len(t, h.Calls, lines-1)
			if inLine {
				require.Equal(t, []history.Warning{{Line: lines + 1, Message: "the file is cut off here; the calls before the cut are used"}}, warnings)
			} else {
				require.Empty(t, warnings)
			}
		}
	}
}

func TestCutGzip(t *testing.T) {
	packed := gzipped(fixture(t))
	h, warnings, err := history.Parse(strings.NewReader(packed[:len(packed)-40]))
	require.NoError(t, err)
	assert.Len(t, warnings, 1)
	assert.Equal(t, fixtureHistory().Calls[:len(h.Calls)], h.Calls)
}

func TestWarnings(t *testing.T) {
	h, warnings, err := history.Parse(strings.NewReader(opens +
		`{"op":"send","ep":"A","to":"B","len":1,"lvel":"match","context":3}
		 {"op":"send","ep":"A","to":"B","len":1,"lvel":"match","\u001b[2J":{"a":[1]}}
		 {"op":"recv","ep":"B","len":1,"to":"A","level":"match"}
		 {"op":"read","ep":"B","entries":[{"kind":"recv","offset":0}]}`))
	require.NoError(t, err)
	assert.Equal(t, []history.Warning{
		{Line: 3, Message: `unknown field "lvel" is ignored; did you mean "level"?`},
		{Line: 3, Message: `unknown field "context" is ignored; did you mean "ctx"?`},
		{Line: 4, Message: `unknown field "\x1b[2J" is ignored`},
		{Line: 5, Message: `field "to" is ignored, since recv does not take it`},
		{Line: 5, Message: `field "level" is ignored, since recv does not take it`},
		{Line: 6, Message: `unknown field "offset" is ignored; did you mean "off"?`},
	}, warnings)
	assert.Equal(t, history.Call{Op: history.Recv, Endpoint: "B", Len: 1, Line: 5}, h.Calls[4])
}

func TestWarningExplainsError(t *testing.T) {
	_, warnings, err := history.Parse(strings.NewReader(opens + `{"op":"recv","ep":"A","lne":1}`))
	require.EqualError(t, err, `line 3: recv has no "len"`)
	assert.Equal(t, `[line 3: unknown field "lne" is ignored; did you mean "len"?]`, fmt.Sprint(warnings))
}

func TestWarningsAreBounded(t *testing.T) {
	var file strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&file, `{"op":"idle","x%d":1}`+"\n", i)
	}
	_, warnings, err := history.Parse(strings.NewReader(file.String()))
	require.NoError(t, err)
	assert.Len(t, warnings, 51)
}

func TestReadErrorIsNotACut(t *testing.T) {
	broken := errors.New("disk failure")
	_, _, err := history.Parse(io.MultiReader(strings.NewReader(opens), iotest.ErrReader(broken)))
	assert.ErrorIs(t, err, broken)
}

// The file is longer than the reader's window, with long runs of blank lines across its edges.
func TestLongFile(t *testing.T) {
	const blank = 3 << 20
	calls := strings.Repeat(`{"op":"idle","note":"`+strings.Repeat("x", 1000)+"\"}\r\n", 4000)
	h := parseCleanly(t, calls+" "+strings.Repeat("\r\n", blank)+calls)
	require.Len(t, h.Calls, 8000)
	assert.Equal(t, 8000+blank, h.Calls[7999].Line)
}
