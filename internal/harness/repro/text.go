package repro

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// escape writes each byte that is not plain ASCII, or is among the special ones, in octal.
func escape(text, special string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(special, b) >= 0 {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// literal returns a C string. A question mark could begin a trigraph, and a parenthesis look like a macro's.
func literal(text string) string { return `"` + escape(text, `"\?(`) + `"` }

// remark returns text that can neither end a comment nor begin one.
func remark(text string) string { return escape(text, `*\?(`) }

var prose = regexp.MustCompile(`(?s)/\*.*?\*/|"(\\.|[^"\\])*"`)

// codeOf leaves out comments and strings.
func codeOf(text string) string { return prose.ReplaceAllString(text, "") }

// width is that of a program's lines, with a tab for 8 columns.
const width = 100

// layOut breaks the long lines of statements and declarations.
func layOut(source string) string {
	var out strings.Builder
	for line := range strings.Lines(source) {
		if strings.HasSuffix(line, "\\\n") || strings.HasSuffix(out.String(), "\\\n") { // a macro
			out.WriteString(line)
			continue
		}
		tabs := len(line) - len(strings.TrimLeft(line, "\t"))
		indent, room := line[:tabs]+"    ", width-8*tabs
		out.WriteString(line[:tabs])
		for line = line[tabs:]; len(line) > room+1 && (tabs > 0 || strings.HasPrefix(line, "static ")); room = width - 8*tabs - 4 {
			cut := bestCut(line, room)
			if cut == 0 {
				break
			}
			out.WriteString(line[:cut] + "\n" + indent)
			line = line[cut+1:]
		}
		out.WriteString(line)
	}
	return out.String()
}

// bestCut finds the last space after an operator among those in the fewest parentheses, or returns 0.
func bestCut(line string, room int) (cut int) {
	code := prose.ReplaceAllStringFunc(line, func(text string) string { return strings.Repeat("_", len(text)) })
	depth, least := 0, len(code)
	for i := range min(room+1, len(code)) {
		depth += strings.Count("({", code[i:i+1]) - strings.Count(")}", code[i:i+1])
		if i > room/4 && depth <= least && code[i] == ' ' && (code[i-1] == ',' || slices.Contains([]string{"&&", "||", " +"}, code[i-2:i])) {
			cut, least = i, depth
		}
	}
	return cut
}
