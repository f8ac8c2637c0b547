package calls

// Field is a field name of the format. Zero is none.
type Field uint8

// The fields.
const (
	FieldVersion Field = 1 + iota
	FieldProfile
	FieldProvider
	FieldProviderVersion
	FieldOp
	FieldEp
	FieldCQ
	FieldAV
	FieldDomain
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
	FieldCounters
	FieldMaxRAW
	FieldMaxWAR
	FieldMaxWAW
	FieldRxCQData
	FieldRxSelective
	FieldMRCache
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
	FieldFence
	FieldMR
	FieldFn
	FieldKey
	FieldAddr
	FieldBase
	FieldParts
	FieldAccess
	FieldAt
	FieldUnwatched
	FieldLocalMR
	FieldLocalAt
	FieldOperand
	FieldCompare
	FieldCounter
	FieldValue
	FieldErrors
	FieldBytes
	FieldWord
	FieldSamples
	FieldHash
	FieldOld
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
	FieldVersion: "ofispec", FieldProfile: "profile", FieldProvider: "provider", FieldProviderVersion: "version", FieldOp: "op",
	FieldEp: "ep", FieldCQ: "cq", FieldAV: "av", FieldDomain: "domain", FieldKind: "kind",
	FieldType: "type", FieldTxSize: "tx_size", FieldRxSize: "rx_size", FieldInjectSize: "inject_size", FieldMinMultiRecv: "min_multi_recv",
	FieldMaxLen: "max_len", FieldMaxPeers: "max_peers", FieldTxCQ: "tx_cq", FieldRxCQ: "rx_cq", FieldTxOrder: "tx_order",
	FieldRxOrder: "rx_order", FieldDataSize: "data_size", FieldCQFormat: "cq_format", FieldSource: "source", FieldCounters: "counters",
	FieldMaxRAW: "max_raw", FieldMaxWAR: "max_war", FieldMaxWAW: "max_waw", FieldRxCQData: "rx_cq_data", FieldRxSelective: "rx_selective",
	FieldMRCache: "mr_cache", FieldTo: "to", FieldFrom: "from", FieldCtx: "ctx", FieldErr: "err",
	FieldLen: "len", FieldOlen: "olen", FieldOff: "off", FieldSrc: "src", FieldMsg: "msg",
	FieldTag: "tag", FieldIgnore: "ignore", FieldData: "data", FieldLevel: "level", FieldInject: "inject",
	FieldQuiet: "quiet", FieldMulti: "multi", FieldPersistent: "persistent", FieldTry: "try", FieldMore: "more",
	FieldReserve: "reserve", FieldReserved: "reserved", FieldDiscard: "discard", FieldFence: "fence", FieldMR: "mr",
	FieldFn: "fn", FieldKey: "key", FieldAddr: "addr", FieldBase: "base", FieldParts: "parts",
	FieldAccess: "access", FieldAt: "at", FieldUnwatched: "unwatched", FieldLocalMR: "local_mr", FieldLocalAt: "local_at",
	FieldOperand: "operand", FieldCompare: "compare", FieldCounter: "counter", FieldValue: "value", FieldErrors: "errors",
	FieldBytes: "bytes", FieldWord: "word", FieldSamples: "samples", FieldHash: "hash", FieldOld: "old",
	FieldTx: "tx", FieldRx: "rx", FieldRelease: "release", FieldCorrupt: "corrupt", FieldPeer: "peer",
	FieldIndex: "index", FieldEntries: "entries", FieldEvents: "events", FieldFound: "found", FieldMsgs: "msgs",
	FieldResult: "result", FieldStart: "start", FieldEnd: "end", FieldThread: "thread", FieldCall: "call",
	FieldCaller: "caller", FieldNote: "note",
}

func (f Field) String() string { return fieldNames[f] }

// The fields that each sort of object may have.
var (
	HeaderFields  = FieldsOf(FieldVersion, FieldProfile, FieldProvider, FieldProviderVersion, FieldNote)
	CommonFields  = FieldsOf(FieldOp, FieldEp, FieldResult, FieldStart, FieldEnd, FieldThread, FieldCall, FieldCaller, FieldNote)
	ConfigFields  = FieldsOf(FieldType, FieldTxSize, FieldRxSize, FieldInjectSize, FieldMinMultiRecv, FieldMaxLen, FieldMaxPeers)
	BindingFields = FieldsOf(FieldAV, FieldDomain, FieldTxCQ, FieldRxCQ, FieldTxOrder, FieldRxOrder, FieldDataSize, FieldCQFormat,
		FieldSource, FieldCounters, FieldMaxRAW, FieldMaxWAR, FieldMaxWAW, FieldRxCQData, FieldRxSelective, FieldMRCache)
	ContentFields = FieldsOf(FieldBytes, FieldWord, FieldSamples, FieldHash)
	// OneSidedFields are those of a [OneSided].
	OneSidedFields = ContentFields.With(FieldMR, FieldFn, FieldKey, FieldAddr, FieldBase, FieldParts, FieldAccess, FieldAt,
		FieldUnwatched, FieldLocalMR, FieldLocalAt, FieldOperand, FieldCompare, FieldCounter, FieldValue, FieldErrors)
	EventFields = FieldsOf(FieldKind, FieldPeer, FieldNote)
	FoundFields = FieldsOf(FieldSrc, FieldLen, FieldTag, FieldData)
	PartFields  = FieldsOf(FieldKey, FieldAddr, FieldLen)
	EntryFields = ContentFields.With(FieldKind, FieldCtx, FieldErr, FieldLen, FieldOlen, FieldOff, FieldSrc, FieldTag,
		FieldRelease, FieldMsg, FieldCorrupt, FieldData, FieldOld, FieldEp, FieldNote)

	// SecondFields came with version 2 of the format, as did the ep of an entry.
	SecondFields = BindingFields.Plus(OneSidedFields).With(FieldProvider, FieldProviderVersion, FieldCQ, FieldData, FieldMore,
		FieldReserve, FieldReserved, FieldDiscard, FieldFence, FieldOld, FieldIndex, FieldCall, FieldCaller)

	filterFields   = FieldsOf(FieldTag, FieldIgnore, FieldFrom)
	postFields     = FieldsOf(FieldCtx, FieldLen, FieldMore, FieldLocalMR, FieldLocalAt)
	transferFields = postFields.With(FieldTo, FieldLevel, FieldQuiet, FieldFence)
	remoteFields   = transferFields.With(FieldKey, FieldAddr)
	sightFields    = ContentFields.With(FieldDomain, FieldMR, FieldAddr, FieldLen)
	countFields    = FieldsOf(FieldDomain, FieldCounter, FieldValue, FieldErrors)
)
