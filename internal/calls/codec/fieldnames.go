package codec

import (
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
)

// lineFields is every field that some line may have.
var lineFields = func() calls.Field {
	all := calls.HeaderFields
	for op := range calls.Ops() {
		all |= op.Fields()
	}
	return all
}()

var fieldSpellings = func() map[string]calls.Field {
	spellings := map[string]calls.Field{}
	for f := range calls.AllFields.Each() {
		spellings[f.String()] = f
		spellings[strings.ReplaceAll(f.String(), "_", "")] = f // txSize
	}
	return spellings
}()

// fieldNamed returns the field with that name in any spelling, or 0.
func fieldNamed(name []byte) calls.Field {
	if f, ok := fieldSpellings[string(name)]; ok {
		return f
	}
	return fieldSpellings[fold(name)]
}

// longForms are the words that people write for the format's short names.
// They earn a suggestion and no more, since reading them would be a guess.
var longForms = map[string]calls.Field{
	"operation": calls.FieldOp, "call": calls.FieldOp, "endpoint": calls.FieldEp,
	"context": calls.FieldCtx, "op_context": calls.FieldCtx, "length": calls.FieldLen,
	"size": calls.FieldLen, "bytes": calls.FieldLen, "offset": calls.FieldOff,
	"overflow": calls.FieldOlen, "error": calls.FieldErr, "source": calls.FieldSrc | calls.FieldFrom,
	"src": calls.FieldFrom, "from": calls.FieldSrc, "dest": calls.FieldTo,
	"dst": calls.FieldTo, "peer": calls.FieldTo, "message": calls.FieldMsg,
	"id": calls.FieldMsg, "status": calls.FieldResult | calls.FieldErr, "ret": calls.FieldResult,
	"entry": calls.FieldEntries, "begin": calls.FieldStart, "stop": calls.FieldEnd,
	"tid": calls.FieldThread, "comment": calls.FieldNote, "version": calls.FieldVersion,
	"type": calls.FieldKind,
}

// suggest returns the field of the set that an unknown name probably stands for, or "".
func suggest(name []byte, set calls.Field) string {
	if meant := longForms[fold(name)] & set; meant != 0 {
		return meant.String()
	}
	var names []string
	for one := range set.Each() {
		names = append(names, one.String())
	}
	return nearest(name, slices.DeleteFunc(names, func(n string) bool { return n == string(name) }))
}
