package repro

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

const preamble = `/*
 * libfabric %s, provider %s.
 * %s
 *
 *   cc -o repro THIS_FILE -lfabric && ./repro [PROVIDER]
 *
 * It exits with 1 if the provider departs from that, with 0 if not, and with 2
 * if it could not tell. Written by ofispec conform. Start at steps().
 */
#define _GNU_SOURCE
`

// source puts the program together: first the types, then what is particular to the finding, then the helpers.
func source(s *script, check check, implied bool, v variant) []byte {
	holds := s.conditions(check, v)
	return assemble(s, holds, check.expected, checkFunction(check, implied, holds))
}

func assemble(s *script, holds conditions, expected, judge string) []byte {
	keepBooks(holds, reach(codeOf(judge), load(helperFiles, holds), anything))

	constants, types, helpers := s.constants(), load(typeFiles, holds), load(helperFiles, holds)
	library := slices.Concat(constants, types, helpers)
	heart := s.stepsFunction(holds) + "\n\n" + judge
	used := reach(codeOf(heart)+" main", library, anything)
	direct := reach(codeOf(heart), library, definition.isMacro)

	var prototypes []string
	for _, d := range helpers {
		prototypes = append(prototypes, when(direct[d.name] && d.isFunction(), d.prototype())...)
	}
	for i, d := range types {
		types[i].text = withoutUnusedMembers(d.text, used)
	}
	return []byte(strings.Join([]string{
		fmt.Sprintf(preamble, remark(s.release), remark(s.provider), wrap("Expected: "+expected+".")) + includes(used),
		join(constants, used), join(types, used), strings.Join(prototypes, "\n"), s.declarations(used), heart,
		"/* The rest is plumbing. */", strings.Replace(join(helpers, used), "\tSET_ENVIRONMENT;\n", s.setenvs(), 1),
	}, "\n\n") + "\n")
}

// keepBooks has the helpers record no more than the check reads.
func keepBooks(holds conditions, read words) {
	for word := range read {
		holds["READS("+strings.TrimPrefix(word, ".")+")"] = true
	}
	reads := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return holds["READS("+name+")"] })
	}
	holds["IDENTIFY"] = reads("msg", "candidates", "seen", "maybe_seen", "in", "whole")
	holds["REUSES"] = reads("holds", "reused")
	holds["PATTERNS"] = holds["IDENTIFY"] || holds["REUSES"] || holds["READS(buf)"]
	holds["ENDS"] = holds["REUSES"] || holds["PEEKS"] || holds["NO_CONTEXT"] || reads("ended")
}

// join sets out the definitions that are used, with no blank line between those of one line.
func join(library []definition, used words) string {
	var text strings.Builder
	tight := true
	for _, d := range library {
		if !used[d.name] {
			continue
		}
		short := !strings.Contains(d.text, "\n")
		if text.Len() > 0 && (!short || !tight) {
			text.WriteString("\n")
		}
		text.WriteString(d.text + "\n")
		tight = short || d.isMacro()
	}
	return strings.TrimSpace(text.String())
}

// wrap breaks a line of the first comment once, if it is long.
func wrap(text string) string {
	const width = 76
	if len(text) <= width {
		return text
	}
	cut := strings.LastIndexByte(text[:width+1], ' ')
	return text[:cut] + "\n * " + text[cut+1:]
}

func includes(used words) string {
	headers := slices.Concat(when(used["poll"], "poll"), when(used["pthread_create"], "pthread"),
		strings.Fields("signal stdbool stdio stdlib string"), when(used["fork"], "sys/mman"), when(used["fork"], "sys/prctl"),
		when(used["fork"], "sys/socket"), when(used["fork"], "sys/wait"), strings.Fields("unistd rdma/fi_cm rdma/fi_errno rdma/fi_tagged"))
	text := "#include <" + strings.Join(headers, ".h>\n#include <") + ".h>"
	if used["IF_THERE"] {
		text += "\n\n#pragma GCC diagnostic ignored \"-Wdeprecated-declarations\""
	}
	return text
}

func (s *script) conditions(check check, v variant) conditions {
	multi := s.has(func(p post) bool { return p.Multi })
	holds := conditions{
		string(check.when): true,
		"FORKS":            v.forks,
		"LULLS":            v.lulls,
		"PACED":            v.paced,
		"HAZARD":           check.hazard(),

		"CONNECTED":   s.connected,
		"HAS_DOMAIN":  s.domain != "",
		"REGISTERS":   s.mrMode.has("FI_MR_LOCAL"),
		"WAIT_OBJECT": s.waitObject,
		// With no posts, the finding may well be that setting the option fails.
		"MINIMUM": s.caps.has("FI_MULTI_RECV") && (multi || len(s.posts) == 0),

		"BLOCKING":   s.readers > 0,
		"HIGH_LEVEL": s.highestLevel() > ofi.LevelTransmit,
		"INJECT":     s.has(func(p post) bool { return p.Inject }),
		"MULTI":      multi,
		"NO_CONTEXT": s.has(post.anonymous),
		"PEEKS":      s.has(func(p post) bool { return p.Op == history.Peek }),
		"TAGGED":     s.has(func(p post) bool { return p.Tag.Present }),
		"QUIET":      s.has(func(p post) bool { return p.Quiet }),
		"OVERLONG":   s.overlong(),
		"CANCELS":    s.cancels,
		"SHUTS":      s.shuts,
		"LEAVES":     s.closes || s.kills,
	}
	holds["DROPS"] = holds["OVERLONG"] && (s.connected || !check.hazard()) || s.connected && (holds["LEAVES"] || s.shuts)
	holds["LOSES"] = holds["DROPS"] || s.cancels
	for _, e := range s.endpoints {
		holds["SHARING"] = holds["SHARING"] || e.With != ""
		holds["QUEUE_SIZES"] = holds["QUEUE_SIZES"] || e.TxSize+e.RxSize > 0
	}
	return holds
}

func (s *script) highestLevel() (level ofi.Level) {
	for _, p := range s.posts {
		level = max(level, p.Level)
	}
	return level
}

// neededCaps are those of the worker's that another provider must have too.
func (s *script) neededCaps() flags {
	return slices.DeleteFunc(slices.Clone(s.caps), func(name string) bool {
		switch name {
		case "FI_MSG":
			return len(s.posts) > 0 && !s.has(func(p post) bool { return !p.Tag.Present })
		case "FI_TAGGED":
			return s.caps.has("FI_MSG") && !s.has(func(p post) bool { return p.Tag.Present })
		case "FI_MULTI_RECV":
			return len(s.posts) > 0 && !s.has(func(p post) bool { return p.Multi })
		case "FI_DIRECTED_RECV":
			return !s.has(func(p post) bool { return p.Op != history.Send && p.Peer != "" })
		default:
			return true
		}
	})
}

func (s *script) constants() (list []definition) {
	define := func(name string, value any, comment string) {
		text := fmt.Sprintf("#define %s %v", name, value)
		if comment != "" {
			text += " /* " + comment + " */"
		}
		list = append(list, definition{name, text, codeOf(text)})
	}
	bytes := 0
	for _, p := range s.posts {
		if p.Op == history.Send {
			bytes += p.Len
		}
	}
	define("PROVIDER", literal(s.provider), "")
	define("DOMAIN_NAME", literal(s.domain), "")
	if s.node == "" {
		define("NODE", "NULL", "")
	} else {
		define("NODE", literal(s.node), "")
	}
	define("CAPS", "("+s.caps.String()+")", "")
	define("NEEDED_CAPS", "("+s.neededCaps().String()+")", "all that is asked of another provider")
	define("MR_MODE", "("+s.mrMode.String()+")", "")
	define("LEVEL", levelFlags[s.highestLevel()], "")
	if s.lateSetopt {
		define("SETOPT_FIRST", "(fi_version() >= FI_VERSION(2, 0) && strcmp(provider, PROVIDER))", "")
	} else {
		define("SETOPT_FIRST", "(fi_version() >= FI_VERSION(2, 0))", "as fi_endpoint(3) has demanded since then")
	}
	define("ENDPOINTS", len(s.endpoints), "")
	define("READERS", s.readers, "")
	define("MARGIN", 4096+bytes, "")
	define("BUSY_ROUNDS", 10+bytes/(32<<10), "")
	define("BRIEF_MS", brief.Milliseconds(), "")
	define("PACE_US", pace.Microseconds(), "")
	define("NEVER_MS", never.Milliseconds(), "what has not come after so much silence never will")
	define("HANG_MS", hang.Milliseconds(), "")
	return list
}

// declarations returns the endpoints and the posts, with the members that the program uses.
func (s *script) declarations(used words) string {
	var lines, endpoints, ops, members []string
	set := func(condition bool, member string, value any) {
		members = append(members, when(condition && used["."+member], fmt.Sprintf(".%s = %v", member, value))...)
	}
	declare := func(kind, name string) string {
		lines = append(lines, fmt.Sprintf("static struct %s %s = {%s};", kind, name,
			strings.Join(append([]string{".name = " + literal(name)}, members...), ", ")))
		members = nil
		return "&" + name
	}
	for i, e := range s.endpoints {
		set(true, "id", i)
		set(e.With != "", "with", s.at(e.With))
		set(e.TxSize > 0, "tx_size", e.TxSize)
		set(e.RxSize > 0, "rx_size", e.RxSize)
		set(true, "min_multi_recv", cmp.Or(e.MinMultiRecv, defaultMinMultiRecv))
		endpoints = append(endpoints, declare("endpoint", s.names[e.Name]))
	}
	lines = append(lines, fmt.Sprintf("static struct endpoint *endpoints[] = {%s};\n", strings.Join(append(endpoints, "NULL"), ", ")))
	for _, p := range s.posts {
		set(true, "kind", strings.ToUpper(p.Op.String()))
		set(true, "at", s.at(p.Endpoint))
		set(p.Peer != "", "peer", s.at(p.Peer))
		set(p.Op != history.Peek, "len", p.Len)
		set(p.Tag.Present, "tagged", true)
		set(p.Tag.Present, "tag", fmt.Sprintf("%#x", p.Tag.Value))
		set(p.Ignore != 0, "ignore", fmt.Sprintf("%#x", p.Ignore))
		set(p.Level != ofi.LevelInject, "level", levelFlags[p.Level])
		set(p.Multi, "multi", true)
		set(p.Inject, "inject", true)
		set(p.Quiet, "quiet", true)
		set(p.anonymous(), "no_context", true)
		ops = append(ops, declare("op", p.name))
	}
	return strings.Join(append(lines, fmt.Sprintf("static struct op *ops[] = {%s};", strings.Join(append(ops, "NULL"), ", "))), "\n")
}

// defaultMinMultiRecv is what the worker sets if a scenario names no minimum.
const defaultMinMultiRecv = 64

func (s *script) stepsFunction(holds conditions) string {
	var body strings.Builder
	for _, step := range s.steps {
		if step.only == "" || holds[step.only] {
			fmt.Fprintf(&body, "\t%s\n", step.text)
		}
	}
	return "static void steps(void)\n{\n" + body.String() + "}"
}

var moments = map[moment]string{
	atCompletion: "on each completion", atIdle: "once nothing more comes", atPost: "on each try of a post",
	atReturn: "on the result of each call", atWake: "on an endpoint whose reader had to be woken",
}

// checkFunction returns the promise, and the function that tests it.
func checkFunction(c check, implied bool, holds conditions) string {
	text := fmt.Sprintf("/* %s: */\n#define EXPECTED %s", c.authority(implied), literal(c.expected))
	for _, d := range load([]string{"checks"}, holds) {
		if d.name == c.function {
			text += fmt.Sprintf("\n\n/* Runs %s. */\n%s", moments[c.when], strings.Replace(d.text, d.name, c.when.function(), 1))
		}
	}
	return text
}

func (s *script) setenvs() string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.environment)) {
		fmt.Fprintf(&lines, "\tsetenv(%s, %s, 0);\n", literal(name), literal(s.environment[name]))
	}
	return lines.String()
}
