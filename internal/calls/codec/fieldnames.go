package codec

import (
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
)

// lineFields is every field that some line may have.
var lineFields = func() calls.Fields {
	all := calls.HeaderFields
	for op := range calls.Ops() {
		all = all.Plus(op.Fields())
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
var longForms = map[calls.Field][]string{
	calls.FieldOp: {"operation", "call"}, calls.FieldEp: {"endpoint"}, calls.FieldCtx: {"context", "op_context"},
	calls.FieldLen: {"length", "size", "bytes"}, calls.FieldOff: {"offset"}, calls.FieldOlen: {"overflow"},
	calls.FieldErr: {"error", "status"}, calls.FieldSrc: {"source", "from"}, calls.FieldFrom: {"source", "src"},
	calls.FieldTo: {"dest", "dst", "peer"}, calls.FieldMsg: {"message", "id"}, calls.FieldResult: {"status", "ret"},
	calls.FieldEntries: {"entry"}, calls.FieldStart: {"begin"}, calls.FieldEnd: {"stop"}, calls.FieldThread: {"tid"},
	calls.FieldNote: {"comment"}, calls.FieldVersion: {"version"}, calls.FieldKind: {"type"},
	calls.FieldMR: {"region"}, calls.FieldKey: {"rkey"}, calls.FieldAddr: {"address", "offset"}, calls.FieldValue: {"threshold"},
}

// suggest returns the field of the set that an unknown name probably stands for, or "".
func suggest(name []byte, set calls.Fields) string {
	var names []string
	for one := range set.Each() {
		if slices.Contains(longForms[one], fold(name)) {
			return one.String()
		}
		names = append(names, one.String())
	}
	return nearest(name, slices.DeleteFunc(names, func(n string) bool { return n == string(name) }))
}
