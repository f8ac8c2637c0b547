package userspec

import (
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// value is a TLA+ value as TLC prints it, on one line.
type value string

// part is a field of a record, an item of a sequence, or a point of a function.
type part struct {
	// key has no quotes, since TLC prints a function on strings as a record if it can.
	key      string
	selector string // such as .name or [2]
	value    value
}

var punctuation = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|<<|>>|\|->|:>|@@|[][(){},]`)

// parts returns none for a set or a scalar.
func (v value) parts() (parts []part) {
	if strings.HasPrefix(string(v), "{") {
		return nil
	}
	var next part
	depth, start := 0, 0
	for _, span := range punctuation.FindAllStringIndex(string(v), -1) {
		mark, text := v[span[0]:span[1]], value(strings.TrimSpace(string(v[start:span[0]])))
		switch mark {
		case "<<", "[", "(", "{":
			if depth++; depth == 1 {
				start = span[1]
			}
			continue
		case ">>", "]", ")", "}":
			if depth--; depth > 0 {
				continue
			}
		default:
			if depth != 1 || mark[0] == '"' {
				continue
			}
		}
		switch start = span[1]; {
		case mark == "|->":
			next = part{key: string(text), selector: "." + string(text)}
		case mark == ":>":
			next = part{key: text.bare(), selector: "[" + string(text) + "]"}
		case next.selector != "":
			parts = append(parts, part{next.key, next.selector, text})
		case text != "":
			index := strconv.Itoa(len(parts) + 1)
			parts = append(parts, part{index, "[" + index + "]", text})
		}
	}
	return parts
}

// at returns the part with this key, or nothing.
func (v value) at(key string) value {
	for _, p := range v.parts() {
		if p.key == key {
			return p.value
		}
	}
	return ""
}

// bare takes the quotes off a string.
func (v value) bare() string { return strings.Trim(string(v), `"`) }

// changed yields each part of after that is new or different, with what it was.
func changed(before, after value) iter.Seq2[part, value] {
	return func(yield func(part, value) bool) {
		for _, p := range after.parts() {
			if was := before.at(p.key); was != p.value && !yield(p, was) {
				return
			}
		}
	}
}

// differences gives the smallest parts that differ, each as path = value.
func differences(path string, before, after value) (list []string) {
	if before == after {
		return nil
	}
	sameKey := func(a, b part) bool { return a.key == b.key }
	if parts := after.parts(); len(parts) == 0 || !slices.EqualFunc(before.parts(), parts, sameKey) {
		return []string{path + " = " + string(after)}
	}
	for p, was := range changed(before, after) {
		list = append(list, differences(path+p.selector, was, p.value)...)
	}
	return list
}
