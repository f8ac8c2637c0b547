package repotest

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var extend = flag.Bool("extend", false, "add new exported names to api/v1.txt")

// TestAPI holds the exported API against its record, one promise to a line, as
// the Go project does. A line may be added on purpose, and never removed.
func TestAPI(t *testing.T) {
	path := filepath.Join(root, "api", "v1.txt")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	current := exportedAPI(t)

	require.Empty(t, without(recorded, current), "these promises to importers are broken")
	if *extend {
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(current, "\n")+"\n"), 0o666))
		return
	}
	assert.Empty(t, without(current, recorded), "if these are to be kept for good, run `go test ./internal/repotest -run API -extend`")
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func exportedAPI(t *testing.T) []string {
	var public []string
	for _, path := range goList(t, nil, "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...") {
		if !strings.Contains(path, "/internal/") && !strings.HasPrefix(path, module+"examples/") {
			public = append(public, path)
		}
	}
	archives := map[string]string{}
	for _, line := range goList(t, nil, append([]string{"-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, archive, _ := strings.Cut(line, " ")
		archives[path] = archive
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
	var lines []string
	for _, path := range public {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, promise := range promises(object) {
					lines = append(lines, strings.TrimPrefix(path, module)+": "+promise)
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func promises(object types.Object) []string {
	show := func(t types.Type) string {
		return types.TypeString(withoutParameterNames(t), func(p *types.Package) string { return p.Name() })
	}
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, show(object.Type()), object.Val().ExactString())}
	case *types.Func:
		return []string{fmt.Sprintf("%s %s", name, show(object.Type()))}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", name, show(object.Type()))}
	}
	var lines []string
	receiver := types.Type(types.NewPointer(object.Type()))
	switch shape := object.Type().Underlying().(type) {
	case *types.Struct:
		lines = append(lines, fmt.Sprintf("type %s struct", name))
		if types.Comparable(object.Type()) {
			lines = append(lines, fmt.Sprintf("type %s is comparable", name))
		}
		for field := range shape.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("type %s, field %s %s", name, field.Name(), show(field.Type())))
			}
		}
	case *types.Interface:
		// One more method would break every implementation, so the count is a promise too.
		lines, receiver = append(lines, fmt.Sprintf("type %s interface of %d methods", name, shape.NumMethods())), object.Type()
	default:
		lines = append(lines, fmt.Sprintf("type %s %s", name, show(shape)))
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, fmt.Sprintf("type %s, method %s %s", name, method.Obj().Name(), show(method.Type())))
		}
	}
	return lines
}

func withoutParameterNames(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok || signature.TypeParams().Len() > 0 {
		return t
	}
	anonymous := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, anonymous(signature.Params()), anonymous(signature.Results()), signature.Variadic())
}
