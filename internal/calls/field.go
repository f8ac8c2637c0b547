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
	FieldProvider
	FieldProviderVersion
	FieldOp
	FieldEp
	FieldCQ
	FieldAV
	FieldKind
	FieldType
	FieldTxSize
	FieldRxSize
	FieldInjectSize
	FieldMinMultiRecv
	FieldMaxLen
	FieldMaxPeers
	FieldTxCQ
	FieldRxCQ
	FieldTxOrder
	FieldRxOrder
	FieldDataSize
	FieldCQFormat
	FieldSource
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
	FieldData
	FieldLevel
	FieldInject
	FieldQuiet
	FieldMulti
	FieldPersistent
	FieldTry
	FieldMore
	FieldReserve
	FieldReserved
	FieldDiscard
	FieldTx
	FieldRx
	FieldRelease
	FieldCorrupt
	FieldPeer
	FieldIndex
	FieldEntries
	FieldEvents
	FieldFound
	FieldMsgs
	FieldResult
	FieldStart
	FieldEnd
	FieldThread
	FieldCall
	FieldCaller
	FieldNote
)

var fieldNames = [...]string{
	"ofispec", "profile", "provider", "version", "op", "ep", "cq", "av", "kind",
	"type", "tx_size", "rx_size", "inject_size", "min_multi_recv", "max_len", "max_peers",
	"tx_cq", "rx_cq", "tx_order", "rx_order", "data_size", "cq_format", "source",
	"to", "from", "ctx", "err", "len", "olen", "off", "src", "msg", "tag", "ignore", "data", "level",
	"inject", "quiet", "multi", "persistent", "try", "more", "reserve", "reserved", "discard", "tx", "rx",
	"release", "corrupt", "peer", "index", "entries", "events", "found", "msgs", "result", "start", "end",
	"thread", "call", "caller", "note",
}

// The fields that each sort of object may have.
const (
	AllFields     = Field(1)<<len(fieldNames) - 1
	HeaderFields  = FieldVersion | FieldProfile | FieldProvider | FieldProviderVersion | FieldNote
	CommonFields  = FieldOp | FieldEp | FieldResult | FieldStart | FieldEnd | FieldThread | FieldCall | FieldCaller | FieldNote
	ConfigFields  = FieldType | FieldTxSize | FieldRxSize | FieldInjectSize | FieldMinMultiRecv | FieldMaxLen | FieldMaxPeers
	BindingFields = FieldAV | FieldTxCQ | FieldRxCQ | FieldTxOrder | FieldRxOrder | FieldDataSize | FieldCQFormat | FieldSource
	EventFields   = FieldKind | FieldPeer | FieldNote
	FoundFields   = FieldSrc | FieldLen | FieldTag | FieldData
	EntryFields   = FieldKind | FieldCtx | FieldErr | FieldLen | FieldOlen | FieldOff | FieldSrc | FieldTag |
		FieldRelease | FieldMsg | FieldCorrupt | FieldData | FieldEp | FieldNote

	// SecondFields came with version 2 of the format, as did the ep of an entry.
	SecondFields = FieldProvider | FieldProviderVersion | BindingFields | FieldCQ | FieldData | FieldMore |
		FieldReserve | FieldReserved | FieldDiscard | FieldIndex | FieldCall | FieldCaller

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
