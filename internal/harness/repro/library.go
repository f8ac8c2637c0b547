package repro

import (
	"embed"
	"regexp"
	"slices"
	"strings"
)

//go:embed c/*.c.in
var files embed.FS

// The files of the C library, each of which uses only those before it.
var (
	typeFiles   = []string{"types"}
	helperFiles = []string{"processes", "endpoints", "buffers", "readers", "completions", "posts", "facts", "checks", "main"}
)

// A definition is a type, a variable, a macro or a function, with its comment.
type definition struct {
	name, text string
	// code is the text without comments and strings.
	code string
}

func (d definition) isMacro() bool    { return strings.HasPrefix(d.code, "#define") }
func (d definition) isFunction() bool { return strings.Contains(d.code, ")\n{") }

func (d definition) prototype() string {
	head, _, _ := strings.Cut(d.code, "\n{")
	return head + ";"
}

var (
	prose = regexp.MustCompile(`(?s)/\*.*?\*/|"(\\.|[^"\\])*"`)
	// asking finds ASK(endpoint, function), which stands for a call in that endpoint's process.
	asking     = regexp.MustCompile(`ASK\(([^,]+), (\w+)\)`)
	identifier = regexp.MustCompile(`(->|\.)?\b[A-Za-z_]\w*`)
	// defined finds the name of a macro, of a variable with a type of its own, or of anything else.
	defined = regexp.MustCompile(`(?s)^#define (\w+)|^static struct [^(=]*\n} \*?(\w+)|(\w+) *[(=;{\[]`)
)

func codeOf(text string) string { return strings.TrimSpace(prose.ReplaceAllString(text, "")) }

// conditions are the names that #if takes for true.
type conditions map[string]bool

// load returns the definitions in the files, with each #if decided.
func load(names []string, holds conditions) (library []definition) {
	fold := folder(holds)
	for _, name := range names {
		text, err := files.ReadFile("c/" + name + ".c.in")
		if err != nil {
			panic(err) // they are embedded
		}
		job := "${2}($1)"
		if holds["FORKS"] {
			job = "ask($1, $2, 0)"
		}
		for _, text := range split(asking.ReplaceAllString(fold(decide(string(text), holds)), job)) {
			code := codeOf(text)
			library = append(library, definition{strings.Join(defined.FindStringSubmatch(code)[1:], ""), text, code})
		}
	}
	return library
}

// decide keeps the lines whose conditions hold. A condition is one name, perhaps negated.
func decide(text string, holds conditions) string {
	var (
		kept strings.Builder
		open []bool
	)
	for line := range strings.Lines(text) {
		switch directive, condition, _ := strings.Cut(strings.TrimSpace(line), " "); directive {
		case "#if":
			name, negated := strings.CutPrefix(condition, "!")
			open = append(open, holds[name] != negated)
		case "#else":
			open[len(open)-1] = !open[len(open)-1]
		case "#endif":
			open = open[:len(open)-1]
		default:
			if !slices.Contains(open, false) {
				kept.WriteString(line)
			}
		}
	}
	return kept.String()
}

// split cuts at each blank line that is not inside braces.
func split(text string) (parts []string) {
	for part := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		if part = strings.Trim(part, "\n"); strings.HasPrefix(part, "\t") {
			parts[len(parts)-1] += "\n\n" + part
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

// words are the identifiers in some code. Members are there with a dot in front.
type words map[string]bool

func (w words) add(code string) words {
	for _, word := range identifier.FindAllString(code, -1) {
		w[strings.Replace(word, "->", ".", 1)] = true
	}
	return w
}

// reach returns the words of the code, and of all that it uses by way of the definitions that pass the filter.
func reach(code string, library []definition, through func(definition) bool) words {
	used := words{}.add(code)
	for known := 0; known != len(used); {
		known = len(used)
		for _, d := range library {
			if used[d.name] && through(d) {
				used.add(d.code)
			}
		}
	}
	return used
}

func anything(definition) bool { return true }

var member = regexp.MustCompile(`^\t[^(]*?(\w+)(\[\w+])*;`)

// withoutUnusedMembers trims a structure. Its first member stays, since that may be there for its place.
func withoutUnusedMembers(text string, used words) string {
	first := true
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		found := member.FindStringSubmatch(line)
		unused := found != nil && !first && !used["."+found[1]]
		first = first && found == nil
		return unused
	}), "\n")
}
