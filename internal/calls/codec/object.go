package codec

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// object is a line as it stands in the file. Its op may come last, so which
// fields count is known only at the end.
type object struct {
	common
	seldom
}

type common struct {
	calls.Call
	given          calls.Fields
	to, from, peer ofi.Addr
	// function is the libfabric call by which the op was named, if it was.
	function string
	// missed says that the result was -FI_ENOENT.
	missed bool
}

// seldom is the part of an object that only seldomFields fill.
type seldom struct {
	version uint64
	header  calls.Header
	config  ofi.Config
	binding calls.Binding
}

var seldomFields = calls.HeaderFields.Plus(calls.ConfigFields).Plus(calls.BindingFields)

// reset readies o for another line.
func (o *object) reset() {
	if o.given.IsEmpty() || o.given.Meets(seldomFields) {
		o.seldom = seldom{config: calls.DefaultConfig()}
	}
	o.common = common{}
}

func (o *object) isHeader() bool {
	return !o.given.Has(calls.FieldOp) && (o.given.Has(calls.FieldVersion) || o.given.Has(calls.FieldProfile))
}

// call keeps the fields that the op uses.
func (o *object) call() *calls.Call {
	c, legal := &o.Call, o.Op.Fields()
	if o.given.Among(legal).Meets(calls.ConfigFields) {
		c.Config = new(o.config)
	}
	if unused := o.given.Minus(legal); !unused.IsEmpty() {
		clearFields(c, unused)
	}
	switch {
	case legal.Has(calls.FieldTo):
		c.Peer = o.to
	case legal.Has(calls.FieldFrom):
		c.Peer = o.from
	case legal.Has(calls.FieldPeer):
		c.Peer, c.AV = o.peer, o.binding.AV
	case o.Op != calls.Open:
		if legal.Has(calls.FieldDomain) {
			c.Domain = o.binding.Domain
		}
	case o.given.Meets(calls.BindingFields):
		c.Binding = new(o.binding)
	}
	return c
}

func clearFields(c *calls.Call, fields calls.Fields) {
	zeroIf(fields.Has(calls.FieldEp), &c.Endpoint)
	zeroIf(fields.Has(calls.FieldCtx), &c.Context)
	zeroIf(fields.Has(calls.FieldLen), &c.Len)
	zeroIf(fields.Has(calls.FieldMsg), &c.Msg)
	zeroIf(fields.Has(calls.FieldTag), &c.Tag)
	zeroIf(fields.Has(calls.FieldIgnore), &c.Ignore)
	zeroIf(fields.Has(calls.FieldLevel), &c.Level)
	zeroIf(fields.Has(calls.FieldInject), &c.Inject)
	zeroIf(fields.Has(calls.FieldQuiet), &c.Quiet)
	zeroIf(fields.Has(calls.FieldMulti), &c.Multi)
	zeroIf(fields.Has(calls.FieldPersistent), &c.Persistent)
	zeroIf(fields.Has(calls.FieldTry), &c.Try)
	zeroIf(fields.Has(calls.FieldCQ), &c.Queue)
	zeroIf(fields.Has(calls.FieldData), &c.Data)
	zeroIf(fields.Has(calls.FieldIndex), &c.Index)
	zeroIf(fields.Has(calls.FieldMore), &c.More)
	zeroIf(fields.Has(calls.FieldReserve), &c.Reserve)
	zeroIf(fields.Has(calls.FieldReserved), &c.Reserved)
	zeroIf(fields.Has(calls.FieldDiscard), &c.Discard)
	zeroIf(fields.Has(calls.FieldFence), &c.Fence)
	zeroIf(fields.Has(calls.FieldTx) || fields.Has(calls.FieldRx), &c.Credits)
	zeroIf(fields.Has(calls.FieldEntries), &c.Entries)
	zeroIf(fields.Has(calls.FieldEvents), &c.Events)
	zeroIf(fields.Has(calls.FieldFound), &c.Found)
	zeroIf(fields.Has(calls.FieldMsgs), &c.Recovered)
}

func zeroIf[T any](condition bool, value *T) {
	if condition {
		*value = *new(T)
	}
}
