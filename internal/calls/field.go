package calls

import (
	"iter"
	"math/bits"
)

// Field is a field name of the format, as one bit, so that a Field is also a set of fields.
type Field uint64

// The fields, in the order in which they are written.
const (
	FieldVersion Field = 1 << iota
	FieldProfile
	FieldOp
	FieldEp
	FieldKind
	FieldType
	FieldTxSize
	FieldRxSize
	FieldInjectSize
	FieldMinMultiRecv
	FieldMaxLen
	FieldMaxPeers
	FieldTo
	FieldFrom
	FieldCtx
	FieldErr
	FieldLen
	FieldOlen
	FieldOff
	FieldSrc
	FieldMsg
	FieldTag
	FieldIgnore
	FieldLevel
	FieldInject
	FieldQuiet
	FieldMulti
	FieldPersistent
	FieldTry
	FieldTx
	FieldRx
	FieldRelease
	FieldCorrupt
	FieldPeer
	FieldEntries
	FieldEvents
	FieldFound
	FieldMsgs
	FieldResult
	FieldStart
	FieldEnd
	FieldThread
	FieldNote
)

var fieldNames = [...]string{
	"ofispec", "profile", "op", "ep", "kind", "type", "tx_size", "rx_size", "inject_size",
	"min_multi_recv", "max_len", "max_peers", "to", "from", "ctx", "err", "len", "olen", "off", "src",
	"msg", "tag", "ignore", "level", "inject", "quiet", "multi", "persistent", "try", "tx", "rx",
	"release", "corrupt", "peer", "entries", "events", "found", "msgs", "result", "start", "end",
	"thread", "note",
}

// The fields that each sort of object may have.
const (
	AllFields    = Field(1)<<len(fieldNames) - 1
	HeaderFields = FieldVersion | FieldProfile | FieldNote
	CommonFields = FieldOp | FieldEp | FieldResult | FieldStart | FieldEnd | FieldThread | FieldNote
	ConfigFields = FieldType | FieldTxSize | FieldRxSize | FieldInjectSize | FieldMinMultiRecv | FieldMaxLen | FieldMaxPeers
	EventFields  = FieldKind | FieldPeer | FieldNote
	FoundFields  = FieldSrc | FieldLen | FieldTag
	EntryFields  = FieldKind | FieldCtx | FieldErr | FieldLen | FieldOlen | FieldOff | FieldSrc | FieldTag |
		FieldRelease | FieldMsg | FieldCorrupt | FieldNote

	filterFields = FieldTag | FieldIgnore | FieldFrom
)

// Has reports whether f holds any of the others.
func (f Field) Has(others Field) bool { return f&others != 0 }

// String names the first field of the set.
func (f Field) String() string { return fieldNames[bits.TrailingZeros64(uint64(f))] }

// Each yields the fields of the set.
func (f Field) Each() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for rest := f; rest != 0; rest &= rest - 1 {
			if !yield(rest & -rest) {
				return
			}
		}
	}
}
