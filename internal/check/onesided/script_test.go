package onesided_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
)

// script is one case of testdata/*.txt, whose notation testdata/README.md gives.
type script struct {
	name  string
	lines []string
}

func scripts(t *testing.T) (all []script) {
	paths, err := filepath.Glob(filepath.Join("testdata", "*.txt"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			lines := strings.Split(block, "\n")
			all = append(all, script{strings.TrimPrefix(lines[0], "# "), lines[1:]})
		}
	}
	return all
}

var defaults = map[string]string{
	"register": "ep=B mr=m key=7 len=64 access=remote_read,remote_write", "deregister": "ep=B mr=m",
	"put": "ep=A to=B key=7 addr=0 len=8", "get": "ep=A to=B key=7 addr=0 len=8", "atomic": "ep=A to=B key=7 addr=0",
	"look": "ep=B mr=m addr=0 len=8", "store": "ep=B mr=m addr=0 len=8", "send": "ep=A to=B len=8", "recv": "ep=B len=8",
	"count": "ep=A counter=c", "count_wait": "ep=A counter=c", "count_add": "ep=A counter=c", "count_set": "ep=A counter=c",
}

func fields(words []string) map[string]any {
	object := map[string]any{}
	for _, word := range words {
		name, value, valued := strings.Cut(word, "=")
		switch {
		case !valued:
			object[name] = true
		case value == "":
			delete(object, name)
		case value != "[]" && (name == "access" || strings.HasSuffix(name, "_order")):
			object[name] = strings.Split(value, ",")
		case name != "bytes" && json.Valid([]byte(value)):
			object[name] = json.RawMessage(value)
		default:
			object[name] = value
		}
	}
	return object
}

func call(words []string) map[string]any {
	object := fields(slices.Concat([]string{"op=" + words[0]}, strings.Fields(defaults[words[0]]), words[1:]))
	if words[0] == "read" {
		parts := strings.Split(strings.Join(words[1:], " "), ":")
		var entries []any
		for _, entry := range parts[1:] {
			entries = append(entries, fields(strings.Fields("kind="+strings.TrimSpace(entry))))
		}
		object = fields(strings.Fields("op=read " + parts[0]))
		object["entries"] = entries
	}
	return object
}

// in returns the history of a script in a profile, and what is to be found in it, or nil if it is not for that profile.
func (s script) in(t *testing.T, profile string) (h *history.History, want []string) {
	if only, _, limited := strings.Cut(s.name, ": "); limited && only != profile {
		return nil, nil
	}
	timed := strings.Contains(strings.Join(s.lines, " "), " @")
	var lines []string
	for _, name := range []string{"A", "B", "C"} {
		if !slices.ContainsFunc(s.lines, func(line string) bool { return strings.HasPrefix(line, "open ep="+name) }) {
			lines = append(lines, "open ep="+name)
		}
	}
	text := fmt.Sprintf("{\"ofispec\":2,\"profile\":%q}\n", profile)
	for i, line := range append(lines, s.lines...) {
		var words []string
		times := map[string]any{}
		if timed {
			times["start"], times["end"] = i, i
		}
		for _, word := range strings.Fields(line) {
			only, outcome, limited := strings.Cut(word, "!")
			start, end, _ := strings.Cut(word[1:], "-")
			switch {
			case limited && (only == "" || only == profile):
				want = append(want, fmt.Sprintf("%s at line %d", outcome, i+2))
			case word[0] == '@':
				times = fields([]string{"start=" + start, "end=" + end})
			case !limited:
				words = append(words, word)
			}
		}
		object := call(words)
		maps.Copy(object, times)
		encoded, err := json.Marshal(object)
		require.NoError(t, err)
		text += string(encoded) + "\n"
	}
	h, warnings, err := history.Parse(strings.NewReader(text))
	require.NoError(t, err, text)
	require.Empty(t, warnings)
	return h, want
}
