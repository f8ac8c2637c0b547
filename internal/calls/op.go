package calls

import (
	"iter"
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/ofi"
)

// Op is a kind of call or observation. The numbers are those of history.Op,
// which are released, so a new op goes last and nothing may compare them by size.
type Op uint8

// The ops.
const (
	Open Op = iota
	Connect
	Send
	Recv
	Read
	Events
	Peek
	Credits
	Wait
	Cancel
	Commit
	Finish
	Shutdown
	Close
	Crash
	Recover
	Touch
	Stray
	Idle
	Discard
	Insert
	Remove
	Unfilled
	Register
	Deregister
	Put
	Get
	Atomic
	Look
	Store
	Count
	CountWait
	CountAdd
	CountSet
)

// Class says what an op is for.
type Class uint8

// The classes.
const (
	Control     Class = iota // changes an endpoint, or something that it holds
	Post                     // lends the provider a buffer
	Query                    // matters for its answer
	Observation              // seen by a recorder; not a call to the provider
)

type opInfo struct {
	name  string
	class Class
	// aliases are the libfabric calls that a file may name instead.
	aliases []string
	// fields are those that it takes beside the common ones; it cannot do without the required.
	fields, required Fields
	// refusals are the failures for which the contract knows a reason.
	refusals []ofi.Errno
	// despite are the failures with which it takes effect all the same.
	despite []ofi.Errno
	// global marks an op that belongs to no endpoint, and certain one that has no result but ok.
	global, certain bool
	// second marks one that came with version 2 of the format.
	second bool
}

var (
	anyRefusal = []ofi.Errno{
		ofi.ErrAgain, ofi.ErrClosed, ofi.ErrInvalid, ofi.ErrUnsupported, ofi.ErrPeerGone, ofi.ErrTimeout, ofi.ErrPendingSends,
	}
	// From a queue, again is only another way to say that it is empty.
	queueRefusals = []ofi.Errno{ofi.ErrClosed, ofi.ErrUnsupported, ofi.ErrTimeout}
)

var ops = [...]opInfo{
	Open: {name: "open", class: Control, fields: ConfigFields.Plus(BindingFields), aliases: []string{"fi_endpoint", "fi_endpoint2", "fi_enable"}},
	Connect: {
		name: "connect", class: Control, fields: FieldsOf(FieldTo), refusals: anyRefusal,
		aliases: []string{"fi_connect", "fi_accept"},
	},
	Send: {
		name: "send", class: Post, required: FieldsOf(FieldLen), refusals: anyRefusal,
		fields: transferFields.With(FieldMsg, FieldTag, FieldInject, FieldData),
		aliases: []string{
			"fi_send", "fi_sendv", "fi_sendmsg", "fi_senddata", "fi_inject", "fi_injectdata",
			"fi_tsend", "fi_tsendv", "fi_tsendmsg", "fi_tsenddata", "fi_tinject", "fi_tinjectdata",
		},
	},
	Recv: {
		name: "recv", class: Post, required: FieldsOf(FieldLen), refusals: anyRefusal,
		fields:  postFields.Plus(filterFields).With(FieldMulti, FieldPersistent, FieldReserved),
		aliases: []string{"fi_recv", "fi_recvv", "fi_recvmsg", "fi_trecv", "fi_trecvv", "fi_trecvmsg"},
	},
	Read: {
		name: "read", class: Query, fields: FieldsOf(FieldCQ, FieldEntries), refusals: queueRefusals,
		aliases: []string{"fi_cq_read", "fi_cq_readfrom", "fi_cq_readerr", "fi_cq_sread", "fi_cq_sreadfrom"},
	},
	Events: {
		name: "events", class: Query, fields: FieldsOf(FieldEvents), refusals: queueRefusals,
		aliases: []string{"fi_eq_read", "fi_eq_sread", "fi_eq_readerr"},
	},
	Peek: {name: "peek", class: Query, fields: filterFields.With(FieldCtx, FieldReserve, FieldDiscard, FieldFound), refusals: anyRefusal},
	Credits: {
		name: "credits", class: Query, fields: FieldsOf(FieldTo, FieldTx, FieldRx), refusals: anyRefusal,
		aliases: []string{"fi_tx_size_left", "fi_rx_size_left"},
	},
	Wait: {name: "wait", class: Query, fields: FieldsOf(FieldTo, FieldTx, FieldRx), refusals: anyRefusal},
	Cancel: {
		name: "cancel", class: Control, fields: FieldsOf(FieldCtx), refusals: anyRefusal,
		aliases: []string{"fi_cancel"},
	},
	Commit: {name: "commit", class: Control, fields: FieldsOf(FieldMsg), refusals: anyRefusal},
	Finish: {name: "finish", class: Control, refusals: anyRefusal},
	Shutdown: {
		name: "shutdown", class: Control, refusals: anyRefusal, despite: []ofi.Errno{ofi.ErrPendingSends},
		aliases: []string{"fi_shutdown"},
	},
	Close: {
		name: "close", class: Control, fields: FieldsOf(FieldTry), refusals: anyRefusal,
		despite: []ofi.Errno{ofi.ErrPendingSends, ofi.ErrTimeout},
		aliases: []string{"fi_close"},
	},
	Crash:   {name: "crash", class: Observation, certain: true},
	Recover: {name: "recover", class: Observation, fields: FieldsOf(FieldMsgs)},
	Touch:   {name: "touch", class: Observation, fields: FieldsOf(FieldCtx), certain: true},
	Stray:   {name: "stray", class: Observation, fields: FieldsOf(FieldCtx), certain: true},
	Idle:    {name: "idle", class: Observation, global: true, certain: true},
	Discard: {name: "discard", class: Control, fields: FieldsOf(FieldCtx), refusals: anyRefusal, second: true},
	Insert: {
		name: "insert", class: Control, fields: FieldsOf(FieldAV, FieldPeer, FieldIndex), required: FieldsOf(FieldAV, FieldPeer),
		refusals: anyRefusal, global: true, second: true, aliases: []string{"fi_av_insert", "fi_av_insertsvc", "fi_av_insertsym"},
	},
	Remove: {
		name: "remove", class: Control, fields: FieldsOf(FieldAV, FieldPeer), required: FieldsOf(FieldAV, FieldPeer),
		refusals: anyRefusal, global: true, second: true, aliases: []string{"fi_av_remove"},
	},
	Unfilled: {name: "unfilled", class: Observation, fields: FieldsOf(FieldCtx), certain: true, second: true},
	Register: {
		name: "register", class: Control, refusals: anyRefusal, second: true, required: FieldsOf(FieldMR, FieldKey, FieldLen, FieldAccess),
		fields:  ContentFields.With(FieldDomain, FieldMR, FieldKey, FieldLen, FieldAccess, FieldBase, FieldAt, FieldCounter, FieldUnwatched),
		aliases: []string{"fi_mr_reg", "fi_mr_regv", "fi_mr_regattr"},
	},
	Deregister: {
		name: "deregister", class: Control, refusals: anyRefusal, second: true, required: FieldsOf(FieldMR),
		fields: FieldsOf(FieldDomain, FieldMR),
	},
	Put: {
		name: "put", class: Post, refusals: anyRefusal, second: true, required: PartFields,
		fields:  remoteFields.Plus(ContentFields).With(FieldParts, FieldInject, FieldData),
		aliases: []string{"fi_write", "fi_writev", "fi_writemsg", "fi_writedata", "fi_inject_write", "fi_inject_writedata"},
	},
	Get: {
		name: "get", class: Post, refusals: anyRefusal, second: true, required: PartFields, fields: remoteFields.With(FieldParts),
		aliases: []string{"fi_read", "fi_readv", "fi_readmsg"},
	},
	Atomic: {
		name: "atomic", class: Post, refusals: anyRefusal, second: true, required: FieldsOf(FieldFn, FieldKey, FieldAddr),
		fields: remoteFields.With(FieldFn, FieldOperand, FieldCompare, FieldInject, FieldData),
		aliases: []string{
			"fi_atomic", "fi_atomicv", "fi_atomicmsg", "fi_inject_atomic", "fi_fetch_atomic", "fi_fetch_atomicv", "fi_fetch_atomicmsg",
			"fi_compare_atomic", "fi_compare_atomicv", "fi_compare_atomicmsg",
		},
	},
	Look:  {name: "look", class: Observation, certain: true, second: true, fields: sightFields, required: FieldsOf(FieldMR, FieldAddr, FieldLen)},
	Store: {name: "store", class: Observation, certain: true, second: true, fields: sightFields, required: FieldsOf(FieldMR, FieldAddr, FieldLen)},
	Count: {
		name: "count", class: Query, refusals: anyRefusal, second: true, fields: countFields, required: FieldsOf(FieldCounter),
		aliases: []string{"fi_cntr_read", "fi_cntr_readerr"},
	},
	CountWait: {
		name: "count_wait", class: Query, refusals: anyRefusal, second: true, fields: countFields.Without(FieldErrors),
		required: FieldsOf(FieldCounter, FieldValue), aliases: []string{"fi_cntr_wait"},
	},
	CountAdd: {
		name: "count_add", class: Control, refusals: anyRefusal, second: true, fields: countFields, required: FieldsOf(FieldCounter),
		aliases: []string{"fi_cntr_add", "fi_cntr_adderr"},
	},
	CountSet: {
		name: "count_set", class: Control, refusals: anyRefusal, second: true, fields: countFields, required: FieldsOf(FieldCounter),
		aliases: []string{"fi_cntr_set", "fi_cntr_seterr"},
	},
}

// Ops yields every op.
func Ops() iter.Seq[Op] {
	return func(yield func(Op) bool) {
		for op := range Op(len(ops)) {
			if !yield(op) {
				return
			}
		}
	}
}

// OpNamed returns the op whose own name this is.
func OpNamed(name string) (Op, bool) {
	i := slices.IndexFunc(ops[:], func(info opInfo) bool { return info.name == name })
	return Op(i), i >= 0
}

// Known reports whether op is in the table.
func (op Op) Known() bool { return int(op) < len(ops) }

var unknownOp opInfo

func (op Op) info() *opInfo {
	if op.Known() {
		return &ops[op]
	}
	return &unknownOp
}

func (op Op) String() string {
	if op.Known() {
		return ops[op].name
	}
	return "invalid(" + strconv.Itoa(int(op)) + ")"
}

// Class says what op is for.
func (op Op) Class() Class { return op.info().class }

// Observed reports whether op is something that a recorder saw, and not a call to the provider.
func (op Op) Observed() bool { return op.Class() == Observation }

// onDomain reports whether op is about a region or a counter.
func (op Op) onDomain() bool { return op != Open && op.info().fields.Has(FieldDomain) }

// Second reports whether op needs version 2 of the format.
func (op Op) Second() bool { return op.info().second }

// Aliases returns the libfabric calls that op stands for. The slice is shared.
func (op Op) Aliases() []string { return op.info().aliases }

// Fields returns all the fields that a line with this op may have.
func (op Op) Fields() Fields {
	if op.info().global {
		return CommonFields.Without(FieldEp).Plus(op.info().fields)
	}
	return CommonFields.Plus(op.info().fields)
}

// Required returns the fields that a line must spell out, since zero would be a guess.
func (op Op) Required() Fields { return op.info().required }

// Refusals returns the failures of op for which the contract knows a reason. The slice is shared.
func (op Op) Refusals() []ofi.Errno { return op.info().refusals }

// TakesEffect reports whether op has done its work when it gives this result.
func (op Op) TakesEffect(result ofi.Errno) bool {
	return result == ofi.OK || slices.Contains(op.info().despite, result)
}

// OpSet is a set of ops.
type OpSet uint64

// AllOps holds every op.
const AllOps = ^OpSet(0)

// SetOf returns the set of the given ops.
func SetOf(members ...Op) (set OpSet) {
	for _, op := range members {
		set |= 1 << op
	}
	return set
}

// Has reports whether op is in the set.
func (s OpSet) Has(op Op) bool { return s&(1<<op) != 0 }
