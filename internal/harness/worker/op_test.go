package worker

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// These tests name what is missing here when the table of ops grows. The protocol has what version 1 of the format has.

func TestEveryArgumentGoesFromTheWireToTheLine(t *testing.T) {
	answers := calls.ConfigFields.Without(calls.FieldType).With(calls.FieldEntries, calls.FieldEvents, calls.FieldFound)
	for op := range calls.Ops() {
		if op.Observed() || op.Second() {
			continue
		}
		for field := range op.Fields().Minus(calls.CommonFields.Plus(calls.SecondFields).Plus(answers)).Each() {
			var req Request
			var argument string
			for _, value := range []string{`7`, `true`, `"match"`, `"msg"`} { // whichever has the field's type
				argument, req = fmt.Sprintf("%q:%s", field, value), Request{}
				if json.Unmarshal(fmt.Appendf(nil, `{"op":%q,%s}`, op, argument), &req) == nil {
					break
				}
			}
			call, ok := req.Line()
			require.True(t, ok, op)
			line, err := json.Marshal(call)
			require.NoError(t, err)
			assert.Contains(t, string(line), argument)
		}
	}
}

func TestEveryCallIsCarriedOut(t *testing.T) {
	for op := range calls.Ops() {
		if op.Observed() || op.Second() {
			continue
		}
		w := NewLocal(sim.New(refmodel.Strict(), 0), nil)
		for _, req := range []Request{{Op: "open", Endpoint: "A"}, {Op: Op(op.String())}, {Op: Reset}} {
			reply, err := w.Start(req).Wait(0)
			require.NoError(t, err)
			assert.NotEqual(t, Errno(ofi.ErrUnsupported), reply.Result, op)
		}
		w.Release(true)
	}
}
