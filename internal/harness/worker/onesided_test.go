package worker

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

func TestOneSidedRequestsOnTheWire(t *testing.T) {
	provider := sim.New(refmodel.Strict(), 0)
	w := NewLocal(provider, nil)
	defer w.Release(true)
	var last Reply
	ask := func(format string, args ...any) string {
		var req Request
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, format, args...), &req))
		reply, err := w.Start(req).Wait(time.Minute)
		require.NoError(t, err)
		provider.Settle()
		last, reply.Note = reply, ""
		line, err := json.Marshal(reply)
		require.NoError(t, err)
		return string(line)
	}
	entries := func() (all []Entry) {
		for range 100 {
			ask(`{"op":"read","max":8}`)
			all = append(all, last.Entries...)
		}
		return all
	}
	assert.Contains(t, ask(`{"op":"open","ep":"A","caps":["rma","atomics"],"counters":["write"],"order":["waw"]}`), `"order":["sas","saw",`)
	ask(`{"op":"open","ep":"B","slot":1,"caps":["rma","atomics"]}`)
	ask(`{"op":"register","slot":1,"mr":"m","len":16,"access":["remote_read","remote_write"]}`)
	key, base := last.Remote.Key, last.Remote.Addr

	ask(`{"op":"put","to":"B","ctx":1,"len":5,"bytes":"0102","remote":{"key":%d,"addr":%d}}`, key, base)
	ask(`{"op":"atomic","to":"B","ctx":2,"fn":"fetch_sum","operand":7,"remote":{"key":%d,"addr":%d}}`, key, base+8)
	ask(`{"op":"get","to":"B","ctx":3,"len":9,"remote":{"key":%d,"addr":%d}}`, key, base)
	assert.ElementsMatch(t, []string{"put  <nil>", "atomic  &0", "get 010201020100000007 <nil>"}, func() (seen []string) {
		for _, e := range entries() {
			old := "<nil>"
			if e.Old != nil {
				old = fmt.Sprint("&", *e.Old)
			}
			seen = append(seen, fmt.Sprintf("%v %x %s", ofi.EntryKind(e.Kind), string(e.Bytes), old))
		}
		return seen
	}())

	ask(`{"op":"store","slot":1,"mr":"m","len":1,"bytes":"09","remote":{"addr":%d}}`, base+15)
	assert.JSONEq(t, `{"id":0,"bytes":"ffff01020102010000000700000000000009ffff"}`, ask(`{"op":"look","slot":1,"mr":"m","len":20,"remote":{"addr":%d}}`, base-2))
	assert.JSONEq(t, `{"id":0,"result":"invalid"}`, ask(`{"op":"look","slot":1,"mr":"m","len":81,"remote":{"addr":%d}}`, base))
	assert.JSONEq(t, `{"id":0,"result":"invalid"}`, ask(`{"op":"store","slot":1,"mr":"m","len":17,"bytes":"09","remote":{"addr":%d}}`, base))
	assert.JSONEq(t, `{"id":0,"result":"invalid"}`, ask(`{"op":"deregister","slot":1,"mr":"n"}`))

	assert.JSONEq(t, `{"id":0,"value":1}`, ask(`{"op":"count","counter":"write"}`))
	assert.JSONEq(t, `{"id":0,"result":"timeout"}`, ask(`{"op":"count_wait","counter":"write","value":2,"timeout_ms":1}`))
	assert.JSONEq(t, `{"id":0,"result":"unsupported"}`, ask(`{"op":"count","counter":"read"}`))
	assert.JSONEq(t, `{"id":0,"result":"unsupported"}`, ask(`{"op":"remove","to":"B"}`))
	assert.JSONEq(t, `{"id":0}`, ask(`{"op":"audit"}`))
	assert.Error(t, json.Unmarshal([]byte(`{"op":"open","caps":["magic"]}`), new(Request)))
}

func TestADescriptionIsTrueAndShowsAnyOddByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		buf := make([]byte, wholeLen+1+random.IntN(5000))
		Pattern(7).fill(buf)
		odd := 1 + round%3*round // from one to more than there is room for
		for range odd {
			buf[random.IntN(len(buf))] = emptyFill
		}
		content, shown := describe(buf), 0
		require.LessOrEqual(t, content.contentSize(), maxContent)
		for _, sample := range content.Samples {
			require.Equal(t, string(buf[sample.Offset:][:len(sample.Bytes)]), string(sample.Bytes))
			shown += bytes.Count([]byte(sample.Bytes), []byte{emptyFill})
		}
		require.Positive(t, shown)
		if odd < 30 {
			require.Equal(t, bytes.Count(buf, []byte{emptyFill}), shown)
		}
	}
}

type messagesOnly struct{ ofi.Provider }

func (p messagesOnly) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	ep, err := p.Provider.Open(name, cfg)
	return struct{ ofi.Endpoint }{ep}, err
}

func TestProbeBelievesOnlyTheInterfaces(t *testing.T) {
	hello, err := Probe(sim.New(refmodel.Strict(), 0), Hello{})
	require.NoError(t, err)
	assert.True(t, hello.Has(OneSidedFeatures()...))

	hello, err = Probe(messagesOnly{sim.New(refmodel.Strict(), 0)}, Hello{})
	require.NoError(t, err)
	assert.Equal(t, AllFeatures(), hello.Features)
}
