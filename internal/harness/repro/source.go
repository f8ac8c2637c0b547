package repro

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

//go:embed c/*.c.in
var files embed.FS

// control finds a line of a template that has nothing to print.
var control = regexp.MustCompile(`(?m)^(\{\{(?:(?:if|else|end|range|define|template)\b|\$\w+ :?=)[^\n]*?\}\})\n`)

// library has the templates. Each program gets a copy with its own function uses.
var library = func() *template.Template {
	library := template.New("").Funcs(template.FuncMap{"literal": literal, "remark": remark, "upper": strings.ToUpper, "uses": listing{}.uses})
	names, _ := fs.Glob(files, "c/*") // they are embedded
	for _, name := range names {
		text, _ := files.ReadFile(name)
		template.Must(library.New(name).Parse(control.ReplaceAllString(string(text), "$1")))
	}
	return library
}()

// A listing is a script as the templates see it.
type listing struct {
	*script
	Main, OnCompletion  []string
	Authority, Expected string
	words               string
}

// whose finds the endpoint that a macro names, which only matters among several processes.
var whose = regexp.MustCompile(`\b(RUN|TRY|CALL|RETRY|POST)\(\w+, `)

func (s *script) source(authority string) []byte {
	l := listing{script: s, Authority: authority, Expected: s.check.expected}
	l.words = wordsOf(slices.Concat(s.steps, s.atCompletion, s.Variables))
	l.Main, l.OnCompletion = l.main(), l.completion()
	l.words += " " + wordsOf(l.OnCompletion)
	var text strings.Builder
	if err := template.Must(library.Clone()).Funcs(template.FuncMap{"uses": l.uses}).ExecuteTemplate(&text, "c/program.c.in", l); err != nil {
		panic(err) // a mistake in a template
	}
	if s.Forks {
		return []byte(layOut(text.String()))
	}
	return []byte(layOut(whose.ReplaceAllString(text.String(), "$1(")))
}

var word = regexp.MustCompile(`[\w.\[]+`)

// wordsOf lists each name in the statements once, with any member or index.
func wordsOf(statements []string) string {
	words := word.FindAllString(codeOf(strings.Join(statements, "\n")), -1)
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

// uses reports whether the script has a word that matches the pattern.
func (l listing) uses(pattern string) bool {
	return regexp.MustCompile(`\b(?:` + pattern + `)\b`).MatchString(l.words)
}

func linesOf(statements []string) []string {
	return strings.FieldsFunc(strings.Join(statements, "\n"), func(r rune) bool { return r == '\n' })
}

func (l listing) main() []string {
	steps := slices.Clone(l.steps)
	for _, o := range l.posts(func(o *op) bool { return l.uses(o.name + `\.accepted`) }) {
		call, tests, _ := strings.Cut(steps[o.posted], "\n")
		steps[o.posted] = fmt.Sprintf("%s\n%s.accepted = ret == 0;\n%s", call, o.name, tests)
	}
	return linesOf(steps)
}

// completion puts around the script's statements what they need to know of a completion, and of those before it.
func (l listing) completion() []string {
	var first, last []string
	for _, o := range l.ops {
		first = append(first, when(o.Multi && l.uses(offset(o)), fmt.Sprintf("size_t %s = (uintptr_t)c.buf - (uintptr_t)%s;", offset(o), o.buf))...)
		if o.claims != nil && l.uses(o.claims.name) {
			first = append(first, guard(all(about(o.claims), ended(o.claims)), "op = &"+o.name+"; /* they have one context */"))
		}
		its := all(is("!op"), is("p == %s", o.at.Name), is("c.flags & FI_%s", strings.ToUpper(o.Op.String())))
		first = append(first, when(o.anonymous && l.uses(o.name), guard(its, "op = &"+o.name+";"))...)
	}
	for _, m := range l.members() {
		last = append(last, when(m.update != "", m.update)...)
	}
	if len(last) > 1 {
		last = []string{"if (op) {", "\t" + strings.Join(last, "\n\t"), "}"}
	} else if len(last) == 1 {
		last[0] = guard(is("op"), last[0])
	}
	return linesOf(slices.Concat(first, l.atCompletion, last))
}

// A member of struct op is a fact about a post, with the statement that takes it from a completion.
type member struct{ name, update string }

// members returns those that the script reads.
func (l listing) members() []member {
	return slices.DeleteFunc([]member{
		{"completions", "op->completions++;"},
		{"err", "op->err = op->err ? op->err : c.err;"},
		{"released", "op->released |= (c.flags & FI_MULTI_RECV) != 0;"},
		{"accepted", ""},
	}, func(m member) bool { return !l.uses(`[a-z]+\d+\.` + m.name) })
}

func list[T any](items []T, text func(T) string) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return strings.Join(texts, ", ")
}

// perEndpoint lists a number for each endpoint, or is "" if all are 0.
func (l listing) perEndpoint(needed bool, number func(*endpoint) int) string {
	if !needed || !slices.ContainsFunc(l.Endpoints, func(e *endpoint) bool { return number(e) != 0 }) {
		return ""
	}
	return list(l.Endpoints, func(e *endpoint) string { return strconv.Itoa(number(e)) })
}

// minimum is the endpoint's FI_OPT_MIN_MULTI_RECV, with the worker's default.
func (e *endpoint) minimum() int { return cmp.Or(e.plan.MinMultiRecv, 64) }

// sent is the length of all transfers together.
func (s *script) sent() (bytes int) {
	for _, m := range s.posts(transfers) {
		bytes += m.Len
	}
	return bytes
}

// scaled lengthens a silence, since a large message needs many reads before it shows.
func (s *script) scaled(silence time.Duration) time.Duration {
	perRead := 32 << 10
	if slices.ContainsFunc(s.Endpoints, func(e *endpoint) bool { return e.plan.TxSize+e.plan.RxSize > 0 }) {
		perRead = 512 // a short queue may move a single packet
	}
	return silence + time.Duration(s.sent()/perRead)*time.Millisecond
}

// The rest is for the templates.

func (l listing) BriefMS() int64 { return l.scaled(brief).Milliseconds() }
func (l listing) NeverMS() int64 { return l.scaled(forever).Milliseconds() }
func (l listing) HangS() float64 { return hang.Seconds() }

// BrokeDown begins the verdict on a hang or a crash, up to the middle of its text.
func (l listing) BrokeDown() string {
	if l.check.write == nil {
		return `1, "`
	}
	return `2, "nothing to judge: `
}

func (l listing) Names() string { return list(l.Endpoints, func(e *endpoint) string { return e.Name }) }

func (l listing) Homes() string {
	if !slices.ContainsFunc(l.Endpoints, func(e *endpoint) bool { return l.home(e) != e }) {
		return ""
	}
	return list(l.Endpoints, func(e *endpoint) string { return l.home(e).Name })
}

func (l listing) Sleeps() bool     { return l.uses("sread_in_thread") }
func (l listing) WaitObject() bool { return l.waitObject && l.Exact || l.Sleeps() }
func (l listing) Tagged() bool     { return l.has(func(o *op) bool { return o.Tag.Present }) }
func (l listing) Sends() int       { return len(l.posts(isSend)) }
func (l listing) Data() bool       { return l.has(func(o *op) bool { return o.Data.Present }) }
func (l listing) Regions() bool    { return len(l.regions) > 0 }
func (l listing) AllCaps() flags   { return slices.Concat(l.Caps, l.optionalCaps()) }

func (l listing) Order() (bits flags) {
	for i, name := range orderNames {
		bits = append(bits, when(l.order>>i&1 != 0 || name == "SAS" && (l.Exact || l.Sends() > 1), "FI_ORDER_"+name)...)
	}
	return bits
}

// MRModes are those that the program can keep. Whether it offers virtual addresses can decide how a provider works.
func (l listing) MRModes() (modes flags) {
	if l.Exact || l.Registers() || l.Regions() {
		modes = slices.Clone(l.MRMode)
	}
	for _, mode := range []string{"FI_MR_VIRT_ADDR", "FI_MR_ALLOCATED", "FI_MR_PROV_KEY"} {
		modes = append(modes, when(l.Regions() && !modes.Has(mode), mode)...)
	}
	return modes
}

// IOV describes the buffer of a macro.
func (l listing) IOV() string {
	if l.Mode.Has("FI_ASYNC_IOV") {
		return "lasting_iov(buf, len)"
	}
	return "&(struct iovec){buf, len}"
}

func (l listing) TxSizes() string {
	return l.perEndpoint(l.Exact || l.has(doubtful), func(e *endpoint) int { return e.plan.TxSize })
}

func (l listing) RxSizes() string {
	return l.perEndpoint(l.Exact || l.has(doubtful), func(e *endpoint) int { return e.plan.RxSize })
}

// Minimums are set with no posts too, since the finding may then be that setting them fails.
func (l listing) Minimums() string {
	return l.perEndpoint(l.NeededCaps().Has("FI_MULTI_RECV"), (*endpoint).minimum)
}

func (l listing) HighLevel() string {
	if level := l.highestLevel(); level > ofi.LevelTransmit {
		return levelFlags[level]
	}
	return ""
}

// NeededCaps are those of the worker's that the calls need.
func (l listing) NeededCaps() flags {
	needed := map[string]bool{
		"FI_MSG":           len(l.ops) == 0 || l.has(func(o *op) bool { return !o.Tag.Present }),
		"FI_TAGGED":        l.Tagged() || !l.Caps.Has("FI_MSG"),
		"FI_MULTI_RECV":    len(l.ops)+len(l.regions)+len(l.counterCalls)+len(l.removed) == 0 || l.has(isMulti),
		"FI_DIRECTED_RECV": l.has(func(o *op) bool { return !transfers(o) && o.peer != nil }),
		"FI_SOURCE":        l.uses("src"),
	}
	return append(slices.DeleteFunc(slices.Clone(l.Caps), func(name string) bool { return !needed[name] }), l.optionalCaps()...)
}

func (l listing) Contexts() string {
	return list(l.posts(func(o *op) bool { return l.uses(o.name) }), func(o *op) string { return o.name })
}

func (l listing) Tracks() string { return list(l.members(), func(m member) string { return m.name }) }

type buffer struct {
	Name, Size string
	Len        int
}

func (l listing) Buffers() (buffers []buffer) {
	for _, o := range l.posts(func(o *op) bool { return !isPeek(o) }) {
		size := strconv.Itoa(max(o.Len, 1))
		if isRecv(o) && l.Overruns() {
			size = fmt.Sprintf("%d + %d", o.Len, l.sent())
		}
		if isAtomic(o) {
			buffers = append(buffers, buffer{o.buf, size, 3 * o.Len})
		} else {
			buffers = append(buffers, buffer{o.buf, size, o.Len})
		}
	}
	for _, r := range l.regions {
		buffers = append(buffers, buffer{Name: r.mem(), Len: r.len})
	}
	return buffers
}

func (l listing) Overruns() bool {
	return l.has(l.tooLong) || l.check.rule == "payload" && l.Sends() > 1
}
func (l listing) Allocates() bool { return l.Forks || l.Regions() || l.uses("check_buffer") }
func (l listing) Margin() int     { return 4096 + (l.sent()+7)&^7 }

// Fills gives the transfers their bytes, if a test reads any.
func (l listing) Fills() (statements []string) {
	for _, m := range l.posts(func(o *op) bool { return isSend(o) && o.Len > 0 }) {
		if l.uses("holds") {
			statements = append(statements, fmt.Sprintf("fill(%s, %d, %d);", m.buf, m.Len, m.number))
		} else if l.uses(`rx\d+\[\w+|memchr|memcmp|check_buffer`) {
			statements = append(statements, fmt.Sprintf("memset(%s, %d, %d);", m.buf, min(m.number, mostMarks), m.Len))
		}
	}
	for _, o := range l.posts(isAccess) {
		if isAtomic(o) {
			statements = append(statements, fmt.Sprintf("memcpy(%s, (uint64_t[]){%#x, %#x}, 16);", o.buf, o.OneSided.Operand, o.OneSided.Compare))
		} else if l.uses("foreign|memchr") {
			statements = append(statements, fmt.Sprintf("memset(%s, '%s', %d);", o.buf, cmp.Or(o.letter, "?"), o.Len))
		}
	}
	return statements
}
