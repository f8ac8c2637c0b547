package history_test

import (
	"bytes"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// oneSidedFixture is what testdata/v2-one-sided.jsonl means, now and in every later release.
func oneSidedFixture() *history.History {
	type sided = history.OneSided
	word, config := ofi.Some[uint64], new(history.DefaultConfig())
	first := ofi.Remote{Key: math.MaxUint64, Addr: 4096}
	sampled := history.Content{Samples: []history.Sample{{0, []byte{1, 2}}, {512, []byte{3}}}, Hash: "9f"}
	calls := []history.Call{
		{Op: history.Open, Endpoint: "A", Config: config, Binding: &history.Binding{Terms: history.Terms{
			TxOrder: ofi.Some(ofi.AllOrders), Limits: ofi.OrderLimits{RAW: ofi.NoLimit, WAR: 8, WAW: 64},
			Counters: [6]string{ofi.CountSend: "s", ofi.CountWrite: "w", ofi.CountRead: "w"},
		}}},
		{Op: history.Open, Endpoint: "B", Config: config, Binding: &history.Binding{Domain: "d", Terms: history.Terms{
			RxOrder: ofi.Some(ofi.OrderSAW | ofi.OrderAtomicWAW), RxCQData: true, RxSelective: true, MRCache: true,
			Counters: [6]string{ofi.CountRecv: "r", ofi.CountRemoteWrite: "rw", ofi.CountRemoteRead: "rr"},
		}}},
		{Op: history.Register, Domain: "d", Len: 1024, OneSided: &sided{
			Region: "m", Remote: first, At: word(0), Access: ofi.RemoteRead | ofi.RemoteWrite, Counter: "c", Unwatched: true,
			Content: history.Content{Bytes: []byte{0}},
		}},
		{Op: history.Register, Endpoint: "A", Len: 1024, OneSided: &sided{Region: "m"}},
		{
			Op: history.Put, Endpoint: "A", Peer: "B", Context: 1, Len: 1024, Level: ofi.LevelDelivery, Data: word(5), Fence: true, More: true,
			OneSided: &sided{Region: "m", At: word(0), Remote: first, Content: sampled},
		},
		{Op: history.Put, Endpoint: "A", Peer: "B", Len: 8, Inject: true, Quiet: true, OneSided: &sided{Content: history.Content{Word: word(0)}}},
		{Op: history.Get, Endpoint: "A", Peer: "B", Context: 2, Len: 600, OneSided: &sided{Parts: []history.Part{{first, 100}, {first.Plus(200), 500}}}},
		{Op: history.Atomic, Endpoint: "A", Peer: "B", Context: 3, Len: 8, OneSided: &sided{Fn: ofi.CompareSwap, Remote: first, Operand: 2, Compare: 1}},
		{Op: history.Atomic, Endpoint: "A", Peer: "B", Context: 4, Len: 4, OneSided: &sided{Fn: ofi.OtherAtomic, Remote: first}},
		{Op: history.Send, Endpoint: "A", Peer: "B", Context: 5, Len: 4, Fence: true, OneSided: &sided{Region: "m"}},
		{Op: history.Read, Endpoint: "A", Entries: []history.Entry{
			{Entry: ofi.Entry{Kind: ofi.EntryPut, Context: 1}},
			{Entry: ofi.Entry{Kind: ofi.EntryGet, Context: 2}, Content: &sampled},
			{Entry: ofi.Entry{Kind: ofi.EntryAtomic, Context: 3, Old: word(0)}},
			{Entry: ofi.Entry{Kind: ofi.EntryAtomic, Context: 4, Err: ofi.ErrDenied}},
		}},
		{Op: history.Read, Endpoint: "B", Entries: []history.Entry{{Entry: ofi.Entry{Kind: ofi.EntryNotice, Len: 1024, Data: word(5)}}}},
		{Op: history.Store, Endpoint: "B", Len: 8, OneSided: &sided{Region: "m", Remote: ofi.Remote{Addr: 4096}, Content: history.Content{Word: word(7)}}},
		{Op: history.Deregister, Endpoint: "B", OneSided: &sided{Region: "m"}},
		{Op: history.Look, Domain: "d", Len: 4, OneSided: &sided{Region: "m", Content: history.Content{Bytes: []byte{0xaa, 0xbb}}}},
		{Op: history.CountAdd, Endpoint: "A", OneSided: &sided{Counter: "w", Errors: word(1)}},
		{Op: history.CountSet, Endpoint: "A", OneSided: &sided{Counter: "w", Value: word(0)}},
		{Op: history.CountWait, Domain: "d", Result: ofi.ErrIO, OneSided: &sided{Counter: "c", Value: word(3)}},
		{Op: history.Count, Endpoint: "A", OneSided: &sided{Counter: "w", Value: word(0), Errors: word(2)}},
	}
	for i := range calls {
		calls[i].Line = i + 2
	}
	return &history.History{Profile: history.Libfabric, Calls: calls}
}

func TestOneSidedFixture(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, history.Write(&file, oneSidedFixture()))
	text, err := os.ReadFile("testdata/v2-one-sided.jsonl")
	require.NoError(t, err)
	assert.Equal(t, oneSidedFixture(), parseCleanly(t, string(text)))
	assert.Equal(t, string(text), file.String())
}

const oneRegion = `{"ofispec":2}
{"op":"open","ep":"A"}
{"op":"register","ep":"A","mr":"m","key":7,"len":64,"access":[]}
`

func TestOneSidedSpellings(t *testing.T) {
	const where = `"ep":"A","to":"A","key":7,"addr":0`
	for typed, clean := range map[string]string{
		`{"op":"fi_inject_write",` + where + `,"len":2,"bytes":"AA BB"}`:           `{"op":"put",` + where + `,"len":2,"bytes":"aabb","inject":true,"quiet":true}`,
		`{"op":"fi_fetch_atomic",` + where + `,"fn":"FI_SUM","operand":-1}`:        `{"op":"atomic",` + where + `,"fn":"fetch_sum","operand":"0xffffffffffffffff"}`,
		`{"op":"put",` + where + `,"len":9,"samples":[[8,"01"],["0x0","02"]]}`:     `{"op":"put",` + where + `,"len":9,"samples":[[0,"02"],[8,"01"]]}`,
		`{"op":"fi_close","ep":"A","mr":"m"}`:                                      `{"op":"deregister","ep":"A","mr":"m"}`,
		`{"op":"fi_cntr_adderr","ep":"A","counter":"c","value":1}`:                 `{"op":"count_add","ep":"A","counter":"c","errors":1}`,
		`{"op":"open","ep":"B","maxRaw":18446744073709547519,"max_waw":"ANY"}`:     `{"op":"open","ep":"B","max_raw":"any","max_waw":"any"}`,
		`{"op":"open","ep":"B","counters":{"FI_WRITE":"w","read":null}}`:           `{"op":"open","ep":"B","counters":{"write":"w"}}`,
		`{"op":"read","ep":"A","entries":[{"kind":"FI_READ","err":"-FI_EACCES"}]}`: `{"op":"read","ep":"A","entries":[{"kind":"get","err":"denied"}]}`,

		`{"op":"fi_mr_reg","ep":"A","mr":1,"key":8,"len":1,"access":["FI_SEND","FI_REMOTE_READ"]}`: `{"op":"register","ep":"A","mr":"1","key":8,"len":1,"access":["remote_read"]}`,
	} {
		assert.Equal(t, parseCleanly(t, oneRegion+clean), parseCleanly(t, oneRegion+typed), typed)
	}
}

func TestAFieldOfAnotherOpLeavesNoTrace(t *testing.T) {
	h, warnings, err := history.Parse(strings.NewReader(oneRegion + `{"op":"deregister","ep":"A","mr":"m","key":7,"bytes":"aa","fence":true}
		{"op":"cancel","ep":"A","mr":"m"}`))
	require.NoError(t, err)
	assert.Len(t, warnings, 4)
	assert.Equal(t, history.Call{Op: history.Deregister, Endpoint: "A", Line: 4, OneSided: &history.OneSided{Region: "m"}}, h.Calls[2])
	assert.Nil(t, h.Calls[3].OneSided)
}

func TestOneSidedRefusals(t *testing.T) {
	const put = `{"op":"put","ep":"A","to":"A","key":7,"addr":0,"len":8,`
	for line, cause := range map[string]string{
		`{"op":"put","ep":"A","to":"A","addr":0,"len":8}`:                                                       `put has no "key"`,
		`{"op":"get","ep":"A","key":7,"addr":0,"len":8}`:                                                        `get has no "to"`,
		`{"op":"get","ep":"A","to":"A","len":8,"parts":[{"key":7,"addr":0,"len":4}]}`:                           `len 8 is not the sum of the parts, 4`,
		`{"op":"get","ep":"A","to":"A","parts":[{"key":7,"len":4}]}`:                                            `a part has no "addr"`,
		`{"op":"atomic","ep":"A","to":"A","fn":"other","key":7,"addr":0}`:                                       `has no "len"`,
		`{"op":"atomic","ep":"A","to":"A","fn":"sum","key":7,"addr":0,"len":4}`:                                 `sum acts on 8 bytes, not 4`,
		`{"op":"register","ep":"A","mr":"m","key":8,"len":1,"access":[]}`:                                       `region "m" was already registered, on line 3`,
		`{"op":"register","ep":"A","mr":"n","key":8,"len":9,"access":["remote"]}`:                               `unknown access "remote"`,
		`{"op":"look","ep":"A","mr":"m","addr":"0xffffffffffffffff","len":8}`:                                   `passes the highest address`,
		`{"op":"look","ep":"A","mr":"n","addr":0,"len":8}`:                                                      `region "n" is never registered at "A"`,
		`{"op":"count","domain":"d","counter":"c"}`:                                                             `no open has "d" as its "domain"`,
		`{"op":"count","domain":"d","ep":"A","counter":"c"}`:                                                    `in place of its "ep"`,
		`{"op":"count_wait","ep":"A","counter":"c"}`:                                                            `count_wait has no "value"`,
		`{"op":"open","ep":"B","counters":{"wirte":"w"}}`:                                                       `did you mean "write"?`,
		`{"op":"open","ep":"B","counters":["write"]}`:                                                           `an object such as`,
		`{"op":"read","ep":"A","entries":[{"kind":"get","samples":[[0,"aabb"],[1,"bb"]]}]}`:                     `the sample at 1 overlaps another`,
		`{"op":"deregister","ep":"A","mr":"n"} {"op":"register","ep":"A","mr":"n","key":1,"len":1,"access":[]}`: `is over before region "n" is registered`,

		put + `"bytes":"0xaabb"}`:             `is not pairs of hexadecimal digits`,
		put + `"bytes":"000102030405060708"}`: `"bytes" holds 9 bytes, and len is 8`,
		put + `"bytes":"aa","word":1}`:        `give only one of`,
		put + `"samples":[[7,"aabb"]]}`:       `passes the end of the range`,
		put + `"samples":[7,"aa"]}`:           `an offset and its bytes`,
		put + `"local_at":1}`:                 `has a "local_at" and no "local_mr"`,
	} {
		_, _, err := history.Parse(strings.NewReader(oneRegion + line))
		assert.ErrorContains(t, err, cause, line)
	}
	for _, line := range []string{put + `"ctx":1}`, `{"op":"read","ep":"A","entries":[{"kind":"put"}]}`} {
		_, _, err := history.Parse(strings.NewReader(`{"op":"open","ep":"A"}` + line))
		assert.ErrorContains(t, err, `needs a header with "ofispec":2`, line)
	}
}
