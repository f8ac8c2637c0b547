package history

import (
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// field is a field name of the format, as one bit, so that a field is also a set of fields.
type field uint64

// In the order in which they are written.
const (
	fVersion field = 1 << iota
	fProfile
	fOp
	fEp
	fKind
	fType
	fTxSize
	fRxSize
	fInjectSize
	fMinMultiRecv
	fMaxLen
	fMaxPeers
	fTo
	fFrom
	fCtx
	fErr
	fLen
	fOlen
	fOff
	fSrc
	fMsg
	fTag
	fIgnore
	fLevel
	fInject
	fQuiet
	fMulti
	fPersistent
	fTry
	fTx
	fRx
	fRelease
	fCorrupt
	fPeer
	fEntries
	fEvents
	fFound
	fMsgs
	fResult
	fStart
	fEnd
	fThread
	fNote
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
	headerFields = fVersion | fProfile | fNote
	commonFields = fOp | fEp | fResult | fStart | fEnd | fThread | fNote
	configFields = fType | fTxSize | fRxSize | fInjectSize | fMinMultiRecv | fMaxLen | fMaxPeers
	filterFields = fTag | fIgnore | fFrom
	entryFields  = fKind | fCtx | fErr | fLen | fOlen | fOff | fSrc | fTag | fRelease | fMsg | fCorrupt | fNote
	eventFields  = fKind | fPeer | fNote
	foundFields  = fSrc | fLen | fTag
)

var ownFields = [Idle + 1]field{
	Open:    configFields,
	Connect: fTo,
	Send:    fTo | fCtx | fLen | fMsg | fTag | fLevel | fInject | fQuiet,
	Recv:    filterFields | fCtx | fLen | fMulti | fPersistent,
	Read:    fEntries,
	Events:  fEvents,
	Peek:    filterFields | fFound,
	Credits: fTo | fTx | fRx,
	Wait:    fTo | fTx | fRx,
	Cancel:  fCtx,
	Commit:  fMsg,
	Close:   fTry,
	Recover: fMsgs,
	Touch:   fCtx,
	Stray:   fCtx,
}

// lineFields is every field that some line may have.
var lineFields = func() field {
	all := headerFields | commonFields
	for _, own := range ownFields {
		all |= own
	}
	return all
}()

func (op Op) fields() field {
	switch {
	case op == Idle:
		return commonFields &^ fEp
	case op > Idle:
		return commonFields
	}
	return commonFields | ownFields[op]
}

var fieldSpellings = func() vocabulary[field] {
	v := vocabulary[field]{values: map[string]field{}}
	for i, name := range fieldNames {
		v.values[name] = 1 << i
		v.values[strings.ReplaceAll(name, "_", "")] = 1 << i // txSize
	}
	return v
}()

// fieldNamed returns the field with that name in any spelling, or 0. Most of
// a file is field names, so the exact ones are found without hashing them whole.
func fieldNamed(name []byte) field {
	if len(name) > 0 {
		if i := fieldsByEnds[endsOf(name)]; fieldNames[i] == string(name) {
			return 1 << i
		}
	}
	f, _ := fieldSpellings.find(name)
	return f
}

func endsOf(name []byte) uint8 { return name[0]*29 + name[len(name)-1]*3 + uint8(len(name)) }

var fieldsByEnds = func() (table [256]uint8) {
	for i, name := range fieldNames {
		table[endsOf([]byte(name))] = uint8(i)
	}
	return table
}()

// longForms are the words that people write for the format's short names.
// They earn a suggestion and no more, since reading them would be a guess.
var longForms = map[string]field{
	"operation": fOp, "call": fOp, "endpoint": fEp, "context": fCtx, "op_context": fCtx,
	"length": fLen, "size": fLen, "bytes": fLen, "offset": fOff, "overflow": fOlen, "error": fErr,
	"source": fSrc | fFrom, "src": fFrom, "from": fSrc, "dest": fTo, "dst": fTo, "peer": fTo,
	"message": fMsg, "id": fMsg, "status": fResult | fErr, "ret": fResult, "entry": fEntries,
	"begin": fStart, "stop": fEnd, "tid": fThread, "comment": fNote, "version": fVersion, "type": fKind,
}

func (f field) has(other field) bool { return f&other != 0 }

// String names the first field of the set.
func (f field) String() string { return fieldNames[bits.TrailingZeros64(uint64(f))] }

func (f field) each() iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := f; rest != 0; rest &= rest - 1 {
			if !yield(rest & -rest) {
				return
			}
		}
	}
}

// suggest returns the field of the set that an unknown name probably stands for, or "".
func (f field) suggest(name []byte) string {
	if meant := longForms[fold(name)] & f; meant != 0 {
		return meant.String()
	}
	var names []string
	for one := range f.each() {
		names = append(names, one.String())
	}
	return nearest(name, slices.DeleteFunc(names, func(n string) bool { return n == string(name) }))
}
