package history_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

func fixture(t testing.TB) string {
	text, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(t, err)
	return string(text)
}

// fixtureHistory is what testdata/v1.jsonl means, now and in every later release.
func fixtureHistory() *history.History {
	const address = 0xffff7fffe8000b40
	tag, connected := ofi.Some[uint64], &ofi.Config{Type: ofi.Connected, TxSize: 64, RxSize: 64, InjectSize: 64}
	calls := []history.Call{
		{Op: history.Open, Endpoint: "A", End: 1},
		{Op: history.Open, Endpoint: "B", Config: &ofi.Config{TxSize: 8, RxSize: 4, MinMultiRecv: 16, MaxLen: 4096, MaxPeers: 2}, End: 1},
		{Op: history.Recv, Endpoint: "B", Context: address, Len: 100, Multi: true, Persistent: true, Start: 10, End: 11, Thread: "main"},
		{Op: history.Send, Endpoint: "A", Peer: "B", Context: 1, Len: 90, Msg: 1, Level: ofi.LevelCommit, Start: 12, End: 13, Note: "café ☕ 🚀"},
		{Op: history.Read, Endpoint: "B", Start: 14, End: 15, Entries: []history.Entry{
			{Entry: ofi.Entry{Kind: ofi.EntryRecv, Context: address, Len: 90, Offset: ofi.Some(0), Source: "A"}, Msg: 1},
			{Entry: ofi.Entry{Kind: ofi.EntryRelease, Context: address}},
		}},
		{Op: history.Commit, Endpoint: "B", Msg: 1, Start: 16, End: 17},
		{Op: history.Read, Endpoint: "A", Start: 18, End: 19, Entries: []history.Entry{{Entry: ofi.Entry{Context: 1}}}},
		{Op: history.Touch, Endpoint: "A", Context: 1, Start: 20, End: 20},
		{Op: history.Send, Endpoint: "A", Peer: "B", Len: 16, Msg: 2, Tag: tag(5), Inject: true, Quiet: true, Start: 21, End: 22},
		{Op: history.Peek, Endpoint: "B", Peer: "A", Tag: tag(4), Ignore: 1, Found: &ofi.Envelope{Source: "A", Len: 16, Tag: tag(5)}, Start: 23, End: 24},
		{Op: history.Recv, Endpoint: "B", Peer: "A", Context: 2, Len: 10, Tag: tag(4), Ignore: 1, Multi: true, Start: 25, End: 26},
		{Op: history.Read, Endpoint: "B", Start: 27, End: 28, Entries: []history.Entry{{Entry: ofi.Entry{
			Kind: ofi.EntryRecv, Context: 2, Err: ofi.ErrTruncated, Len: 10, Overflow: 6, Offset: ofi.Some(0), Source: "A", Tag: tag(5), Release: true,
		}}}},
		{Op: history.Idle, Start: 30, End: 31},
		{Op: history.Credits, Endpoint: "A", Peer: "B", Credits: ofi.Credits{Tx: ofi.Some(64), Rx: ofi.Some(64)}, Start: 32, End: 33},
		{Op: history.Wait, Endpoint: "A", Credits: ofi.Credits{Tx: ofi.Some(1)}, Start: 34, End: 35},
		{Op: history.Cancel, Endpoint: "A", Context: 9, Start: 36, End: 37},
		{Op: history.Read, Endpoint: "B", Unreturned: true, Start: 38},
		{Op: history.Crash, Endpoint: "B", Start: 40, End: 41},
		{Op: history.Recover, Endpoint: "B", Recovered: []history.MsgID{1}, Start: 42, End: 43},
		{Op: history.Close, Endpoint: "A", Try: true, Start: 44, End: 45},
		{Op: history.Open, Endpoint: "C", Config: connected, Start: 50, End: 51},
		{Op: history.Open, Endpoint: "D", Config: connected, Start: 50, End: 51},
		{Op: history.Connect, Endpoint: "C", Peer: "D", Start: 52, End: 53},
		{Op: history.Recv, Endpoint: "D", Context: 3, Len: 8, Start: 54, End: 55},
		{Op: history.Send, Endpoint: "C", Len: 8, Msg: 3, Inject: true, Quiet: true, Start: 56, End: 57},
		{Op: history.Finish, Endpoint: "C", Start: 58, End: 59},
		{Op: history.Events, Endpoint: "D", Events: []ofi.Event{{Kind: ofi.EventEnd}}, Start: 60, End: 61},
		{Op: history.Shutdown, Endpoint: "D", Start: 62, End: 63},
		{Op: history.Send, Endpoint: "D", Context: 4, Len: 8, Result: ofi.ErrClosed, Start: 64, End: 65},
		{Op: history.Read, Endpoint: "D", Start: 66, End: 67, Entries: []history.Entry{
			{Entry: ofi.Entry{Kind: ofi.EntryRecv, Context: 3, Len: 8, Source: "C"}, Corrupt: true},
		}},
		{Op: history.Events, Endpoint: "C", Events: []ofi.Event{{Kind: ofi.EventShutdown}, {Kind: ofi.EventError, Peer: "D"}}, Start: 68, End: 69},
		{Op: history.Stray, Endpoint: "D", Context: 3, Start: 70, End: 70},
	}
	for i := range calls {
		calls[i].Line = i + 2
	}
	return &history.History{Profile: history.Strict, Timed: true, Calls: calls}
}

func TestVersion1Fixture(t *testing.T) {
	assert.Equal(t, fixtureHistory(), parseCleanly(t, fixture(t)))
}

func TestWriteIsTheInverseOfParse(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, history.Write(&file, fixtureHistory()))
	assert.Equal(t, fixtureHistory(), parseCleanly(t, file.String()))
	assert.Contains(t, file.String(), `"ctx":"0xffff7fffe8000b40"`, "a tool that reads floats would round a number")
}

func TestCallJSON(t *testing.T) {
	for _, want := range fixtureHistory().Calls {
		want.Line, want.Thread = 0, "\"\\\x1b\n<\u2028"
		text, err := json.Marshal(want)
		require.NoError(t, err)
		var got history.Call
		require.NoError(t, json.Unmarshal(text, &got))
		assert.Equal(t, want, got)
	}

	var c history.Call
	require.NoError(t, json.Unmarshal([]byte(`{"id":4,"op":"cancel","ctx":2,"len":8}`), &c))
	assert.Equal(t, history.Call{Op: history.Cancel, Context: 2}, c)
	assert.EqualError(t, json.Unmarshal([]byte(`{"ep":"A"}`), &c), `the object has no "op"`)
}
