package history_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// secondFixture is what testdata/v2.jsonl means, now and in every later release.
func secondFixture() *history.History {
	word := ofi.Some[uint64]
	shared := func(terms history.Terms) *history.Binding {
		return &history.Binding{AV: "table", TxQueue: "q", RxQueue: "q", Terms: terms}
	}
	calls := []history.Call{
		{Op: history.Open, Endpoint: "A", Binding: shared(history.Terms{
			TxOrder: ofi.Some(ofi.OrderSAS), DataSize: ofi.Some(4), Format: history.FormatTagged, Source: true,
		})},
		{Op: history.Open, Endpoint: "B", Binding: shared(history.Terms{RxOrder: ofi.Some[ofi.Order](0)})},
		{Op: history.Open, Endpoint: "C", Binding: &history.Binding{Terms: history.Terms{Format: history.FormatContext}}},
		{Op: history.Insert, AV: "table", Peer: "B", Index: word(0)},
		{
			Op: history.Send, Endpoint: "A", Peer: "B", Context: 1, Len: 8, Tag: word(5), Data: word(0xffffffff00000007), More: true,
			Function: "fi_tsendmsg", Caller: "main",
		},
		{Op: history.Send, Endpoint: "A", Peer: "B", Context: 2, Len: 8, Tag: word(5), Data: word(0)},
		{Op: history.Peek, Endpoint: "B", Context: 3, Tag: word(5), Reserve: true, Found: &ofi.Envelope{Len: 8, Tag: word(5), Data: word(7)}},
		{Op: history.Recv, Endpoint: "B", Context: 3, Len: 8, Tag: word(5), Reserved: true},
		{Op: history.Peek, Endpoint: "B", Context: 4, Tag: word(5), Reserve: true, Found: &ofi.Envelope{Len: 8, Data: word(0)}},
		{Op: history.Discard, Endpoint: "B", Context: 4},
		{Op: history.Peek, Endpoint: "B", Tag: word(5), Discard: true, Result: ofi.ErrAgain},
		{Op: history.Read, Queue: "q", Entries: []history.Entry{
			{Entry: ofi.Entry{Kind: ofi.EntryRecv, Context: 3, Len: 8, Data: word(7)}, Endpoint: "B"},
			{Entry: ofi.Entry{Context: 1}},
			{Entry: ofi.Entry{Context: 2}, Endpoint: "A"},
		}},
		{Op: history.Remove, AV: "table", Peer: "B"},
		{Op: history.Send, Endpoint: "C", Peer: "A", Context: 5, Len: 1},
		{Op: history.Read, Endpoint: "C", Entries: []history.Entry{{Entry: ofi.Entry{Context: 5}, NoKind: true}}},
		{Op: history.Read, Queue: "q"},
		{Op: history.Idle},
	}
	for i := range calls {
		calls[i].Line = i + 2
	}
	return &history.History{Profile: history.Libfabric, Provider: "tcp;ofi_rxm", Version: "2.6", Calls: calls}
}

func TestVersion2Fixture(t *testing.T) {
	text, err := os.ReadFile("testdata/v2.jsonl")
	require.NoError(t, err)
	assert.Equal(t, secondFixture(), parseCleanly(t, string(text)))

	var file bytes.Buffer
	require.NoError(t, history.Write(&file, secondFixture()))
	assert.Equal(t, string(text), file.String())
}

func TestWriteNamesTheEarliestVersion(t *testing.T) {
	header := func(calls ...history.Call) string {
		var file bytes.Buffer
		require.NoError(t, history.Write(&file, &history.History{Calls: calls}))
		line, _, _ := strings.Cut(file.String(), "\n")
		return line
	}
	assert.JSONEq(t, `{"ofispec":1}`, header(fixtureHistory().Calls...))
	for _, call := range secondFixture().Calls {
		if call.Op != history.Idle && call.Endpoint != "C" || call.Op == history.Read {
			assert.JSONEq(t, `{"ofispec":2}`, header(call), "line %d", call.Line)
		}
	}
}

func TestVersion1StillIgnoresTheLaterFields(t *testing.T) {
	h, warnings, err := history.Parse(strings.NewReader(`{"provider":{"name":"x"},"ofispec":1}
		{"op":"open","ep":"A","av":[1],"peer":{}}
		{"op":"send","ep":"A","to":"A","len":5,"data":"hello"}
		{"op":"read","ep":"A","entries":[{"kind":"send","ep":"nobody"}]}`))
	require.NoError(t, err)
	for _, call := range h.Calls {
		assert.Nil(t, call.Binding)
		assert.False(t, call.Data.Present)
	}
	require.Len(t, warnings, 5)
	assert.Equal(t, `field "data" is ignored, since it needs a header with "ofispec":2`, warnings[3].Message)
}

func TestVersion2Refusals(t *testing.T) {
	const start = `{"version":"2.6","ofispec":2}` + "\n" + `{"op":"open","ep":"A","av":"v","rx_cq":"q"}` + "\n"
	for text, cause := range map[string]string{
		`{"op":"open","ep":"A"} {"op":"discard","ep":"A"}`:                  `discard needs a header with "ofispec":2`,
		start + `{"op":"read","cq":"r"}`:                                    `no open has "r" as its "tx_cq" or "rx_cq"`,
		start + `{"op":"read","cq":"q","ep":"A"}`:                           `in place of its "ep"`,
		start + `{"op":"read","cq":"q","entries":[{"ctx":1}]}`:              `an entry has no "kind"`,
		start + `{"op":"read","ep":"A","entries":[{"ctx":1}]}`:              `an entry has no "kind"`,
		start + `{"op":"read","ep":"A","entries":[{"kind":"send","ep":1}]}`: `only where its read has a "cq"`,
		start + `{"op":"read","cq":"q","entries":[{"kind":"send","ep":1}]}`: `endpoint "1" is never opened`,
		start + `{"op":"insert","av":"w","peer":"A"}`:                       `no open has "w" as its "av"`,
		start + `{"op":"insert","av":"v"}`:                                  `insert has no "peer"`,
		start + `{"op":"remove","av":"v","peer":"B"}`:                       `endpoint "B" is never opened`,
		start + `{"op":"open","ep":"B","data_size":9}`:                      `data_size 9 is not between 0 and 8`,
		start + `{"op":"open","ep":"B","tx_order":["ssa"]}`:                 `did you mean "sas"?`,
		start + `{"ofispec":2,"version":"1.17"}`:                            `names the version 1.17, and an earlier one 2.6`,
	} {
		_, _, err := history.Parse(strings.NewReader(text))
		assert.ErrorContains(t, err, cause, text)
	}
}
