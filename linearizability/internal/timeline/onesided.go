package timeline

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// place says which memory a call is about.
func (c *clause) place(op calls.Op, x *history.OneSided) {
	has, whole := op.Fields().Has, len(x.Parts) == 0
	c.add(has(calls.FieldFn), flag, "%s", x.Fn)
	c.add(has(calls.FieldMR), plain, "%s", clip(x.Region))
	c.add(has(calls.FieldKey) && whole, plain, "key %s", bits(x.Remote.Key))
	c.add(has(calls.FieldAddr) && whole || x.Remote.Addr != 0, plain, "at %s", bits(x.Remote.Addr))
	c.add(!whole, plain, "%d parts", len(x.Parts))
}

// values says what a call wrote, saw or allowed.
func (c *clause) values(op calls.Op, x *history.OneSided) {
	c.add(x.Access&ofi.RemoteRead != 0, flag, "read")
	c.add(x.Access&ofi.RemoteWrite != 0, flag, "write")
	c.add(x.Unwatched, aside, "unwatched")
	c.add(x.Fn == ofi.CompareSwap, plain, "if %s", bits(x.Compare))
	c.add(op == calls.Atomic && x.Fn <= ofi.CompareSwap, plain, "operand %s", bits(x.Operand))
	c.add(x.Counter != "", plain, "counter %s", clip(x.Counter))
	c.add(x.Value.Present, plain, "value %s", bits(x.Value.Value))
	c.add(x.Errors.Present, plain, "errors %s", bits(x.Errors.Value))
	c.content(&x.Content)
}

func (c *clause) content(of *history.Content) {
	const shown = 8
	first := of.Bytes
	if len(of.Samples) > 0 && of.Samples[0].Offset == 0 {
		first = of.Samples[0].Bytes
	}
	cut := len(first) > shown || len(of.Samples) > 0
	c.add(of.Word.Present, plain, "word %s", bits(of.Word.Value))
	c.add(len(first) > 0 && !cut, plain, "bytes %x", first)
	c.add(len(first) > 0 && cut, plain, "bytes %.*x…", shown, first)
}
