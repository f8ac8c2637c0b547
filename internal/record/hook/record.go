package hook

// A Record is one call: an [*Open], [*Bind], [*Option], [*Cancel], [*Address], [*Post], [*Read], [*Touch], [*Event],
// [*Region], [*Look] or [*Count], or a bare [*Call] if its function and result say all that was kept, as for fi_close and fi_enable.
// In a log of version 1, so is each call that registers memory or reads a counter.
// A call that never returned is a [*Post] or a bare [*Call]. So is a call that failed, or else a [*Read].
type Record interface{ Base() *Call }

// An Object is a fabric, domain, endpoint, queue, address vector, counter or region. Each process numbers its own from 1.
// The child of a fork may use objects that only its parent's log opens.
type Object uint32

// A Call is what all records have.
//
// The Start of a read of a queue or counter may be early by a tick of the kernel, up to 10 ms.
// It still follows the End of each earlier call of its thread, and of each that the process had logged and was no poll.
type Call struct {
	Function   Function
	Object     Object // what it was called on
	Thread     int
	Stack      *Stack // nil if it was not taken; calls from one place share it
	Result     int    // what it returned: a count, 0, or a negated Errno
	Start, End int64  // nanoseconds on the process's clock; End is 0 if it never returned
}

// Base returns c.
func (c *Call) Base() *Call { return c }

// Returned reports whether the call had returned when the process ended or the log was read.
func (c *Call) Returned() bool { return c.End != 0 }

// Err returns the code with which the call failed, or 0.
func (c *Call) Err() Errno { return Errno(max(0, -c.Result)) }

// An Open made a new object from its parent, Call.Object. The function says of which class.
// Fabrics and objects that a provider opens for its own use are not logged.
type Open struct {
	Call
	New Object

	Provider        string  // such as "tcp;ofi_rxm"
	ProviderVersion Version // such as 117.0
	FabricVersion   Version // of the libfabric for which the provider was built, such as 1.17

	Format    CQFormat // of a completion queue, as the provider settled it
	AVType    AVType
	RxCtxBits int  // of an address vector: so many top bits of an Addr choose a receive context
	Bytes     bool // of a counter: it counts something other than completions

	// The rest means something only for endpoints. A context or alias has its parent's values, with those that it was given on top.
	Type               EndpointType
	Index              int // of a context in its scalable endpoint
	AddrFormat         uint32
	Caps, Mode         Flags
	TxFlags, RxFlags   Flags // op_flags
	TxOrder, RxOrder   Order
	TxSize, RxSize     uint64
	InjectSize, MaxLen uint64
	PrefixSize         uint64 // under FI_MSG_PREFIX. Lengths are logged as given, with the prefix, and there are no digests.
	CQDataSize         uint64
	ResourceManagement bool   // not FI_RM_DISABLED
	Request            uint64 // the Event.Request that this endpoint answers, or 0

	MaxRAW, MaxWAR, MaxWAW uint64 // max_order_raw_size and its like
}

// A Bind attached a queue, address vector, counter or shared context to Call.Object.
type Bind struct {
	Call
	Bound Object
	Flags Flags
}

// An Option gives FI_OPT_MIN_MULTI_RECV: as set, or as the hook found it when the endpoint was enabled.
type Option struct {
	Call
	MinMultiRecv uint64
}

// A Cancel is an fi_cancel, whatever it returned.
type Cancel struct {
	Call
	Context uint64
}

// An Address is a call that gave or took one:
//
//   - FiGetName and FiGetPeer: the endpoint's own, and its peer's. The hook also asks for them itself,
//     when an endpoint is enabled, listens or is connected. A later answer supersedes an earlier one.
//   - FiConnect: where it connects to.
//   - FiAVInsert, FiAVInsertSvc, FiAVInsertSym and FiAVRemove: one record for each address, with the same times.
//     An address that could not be inserted has none.
type Address struct {
	Call
	Index Addr // in the address vector; AddrUnspec if the program did not ask, as it need not of a table
	Flags Flags
	Bytes []byte // as the provider spells it, a string with its final 0; empty for a removal, or if its length is unknown
}

// A Post is a send, a receive, a peek, an RMA or an atomic. For a collective it has only ID, Context, Flags and Addr.
//
// Flags are those in effect: the call's own or else the endpoint's op_flags, with FlagInject and FlagRemoteCQData where the function
// implies them. FlagCompletion is set exactly if success is to give an entry: never for fi_inject and its like, nor without a queue,
// and always unless the queue was bound with FI_SELECTIVE_COMPLETION. A peek always has it.
type Post struct {
	Call
	ID                uint64
	Context           uint64
	Flags             Flags
	Addr              Addr // as given, even where it means nothing
	Tag, Ignore, Data uint64
	Len               uint64 // of all iovecs
	Buffer            uint64 // the address of the first, or 0
	Digest            Digest // of the bytes that it sends, just before the call
	Desc              uint64 // the descriptor of its buffer, if it has one iovec
	// Transfer is the rest of an RMA or an atomic. It is nil if the call never returned, or the hook could not follow it.
	// A refused put with none stands for any number that were not logged.
	Transfer *Transfer
}

// A Read is a read of a completion queue. An entry of fi_cq_readerr has Err set.
// A read that gave -FI_EAVAIL is not logged.
type Read struct {
	Call
	Entries []Entry
}

// An Entry is a completion. Fields that the queue's format lacks are 0.
type Entry struct {
	// Post is the ID of the post that it ends, or to which a multi-receive slice belongs. It is 0 if no post awaited an entry
	// with this context on this queue, or several did. The post may come later in the log, if another thread made it.
	Post        uint64
	Context     uint64
	Flags       Flags
	Len         uint64
	Data, Tag   uint64
	Source      Addr   // AddrUnspec, or what fi_cq_readfrom left in its array, which without FlagSource may be anything
	Overflow    uint64 // olen
	Offset      int64  // of a slice in its multi-receive buffer; otherwise, or if the provider did not say, -1
	Err         Errno
	ProviderErr int
	// Digest is of the post's buffer as the entry was read, and absent if Post is 0. For a send it covers the whole source,
	// unless that was injected. For a receive that succeeded or was truncated it covers Len bytes, or as many as fit.
	// FormatContext has no Len, so there it covers the whole buffer, and only Head is sure to be of the message.
	// A put or an atomic counts as a send, or if it fetches as a receive.
	Digest Digest
	// Fetched is of the result of a get or an atomic that succeeded, if Post is not 0.
	Fetched []Sample
}

// A Touch says that the source of a post that still awaited its entry had changed, or was unmapped.
// The hook looks for that while a process polls in vain, and tells it once. It has no function.
type Touch struct {
	Call
	Post uint64
}

// A Digest stands for a run of bytes, however they were split into iovecs. Equal runs have equal digests.
// If two digests of the same length differ, so did the bytes.
type Digest struct {
	Hash  uint64  // of the length and the bytes, or of a sample of them: see [Payloads]
	Head  [7]byte // the first bytes, then zeros: all that can be compared when the lengths differ
	State DigestState
}

// DigestState says whether there is a digest.
type DigestState uint8

// The states of a digest.
const (
	Absent DigestState = iota
	Taken
	Unmapped // the program had given the memory back; or, at a post, it could not be read
)

// An Event came from an event queue, Call.Object. Reads that found none are bare calls.
type Event struct {
	Call
	Kind        EventKind // 0 for an error
	Subject     Object    // the endpoint that it is about, or 0
	Err         Errno
	ProviderErr int
	Request     uint64 // names the request of an EventConnReq, until an Open answers it
}

// A Stack is the return addresses of a call, innermost first. [Symbols.Caller] names it.
type Stack struct{ Frames []Frame }

// A Frame is a return address.
type Frame struct {
	Module *Module // nil if the address lay in no file
	PC     uint64  // as the module's symbols count
}

// A Module is a program or shared library, as it was when it was loaded.
type Module struct {
	Path     string
	Size     int64
	Modified int64 // Unix seconds
}
