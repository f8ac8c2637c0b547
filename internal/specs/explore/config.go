package explore

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// config is the text of a TLC configuration, in the layout of those in spec/tla:
// a comment that says what it is for, and then one clause or constant a line.
type config string

var (
	constantLine = regexp.MustCompile(`(?m)^ +(\w+) *= (.*)$`)
	propertyLine = regexp.MustCompile(`(?m)^(?:INVARIANTS|PROPERTIES) (.*)$`)
)

func (c config) about() string {
	first, _, _ := strings.Cut(string(c), "\n")
	return strings.TrimSpace(strings.TrimPrefix(first, `\*`))
}

func (c config) properties() []string {
	var names []string
	for _, line := range propertyLine.FindAllStringSubmatch(string(c), -1) {
		names = append(names, strings.Fields(line[1])...)
	}
	return names
}

func (c config) constants() map[string]string {
	values := map[string]string{}
	for _, line := range constantLine.FindAllStringSubmatch(string(c), -1) {
		values[line[1]] = strings.TrimSpace(line[2])
	}
	return values
}

// with applies a setting such as Sends=3 or Levels=inject,match.
func (c config) with(setting string) (config, error) {
	name, value, found := strings.Cut(setting, "=")
	constants := c.constants()
	old, known := constants[name]
	if !found || !known {
		return "", fmt.Errorf("cannot set %q: want NAME=VALUE, with one of the names %s",
			setting, strings.Join(slices.Sorted(maps.Keys(constants)), ", "))
	}
	items := members(value)
	for i, item := range items {
		if n, err := strconv.Atoi(item); err == nil {
			items[i] = strconv.Itoa(n)
		} else {
			items[i] = strconv.Quote(item)
		}
	}
	value = strings.Join(items, ", ")
	if strings.HasPrefix(old, "{") {
		value = "{" + value + "}"
	}
	return config(constantLine.ReplaceAllStringFunc(string(c), func(line string) string {
		if strings.Fields(line)[0] != name {
			return line
		}
		return "  " + name + " = " + value
	})), nil
}

// members splits a set, or a single value, into bare words.
func members(value string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Trim(value, "{}"), ",") {
		if item = strings.Trim(item, `" `); item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// bounds reads the constants of a configuration, and keeps the first error.
type bounds struct {
	values map[string]string
	err    error
}

func (b *bounds) assume(ok bool, format string, args ...any) bool {
	if !ok {
		b.err = cmp.Or(b.err, fmt.Errorf(format, args...))
	}
	return ok
}

func (b *bounds) words(name string, allowed ...string) []string {
	return slices.DeleteFunc(members(b.values[name]), func(word string) bool {
		return !b.assume(slices.Contains(allowed, word), "%s cannot be %q: it takes %s", name, word, strings.Join(allowed, ", "))
	})
}

func (b *bounds) numbers(name string, least, most int) []int {
	var numbers []int
	for _, word := range members(b.values[name]) {
		n, err := strconv.Atoi(word)
		if b.assume(err == nil && least <= n && n <= most, "%s cannot be %q: it takes numbers from %d to %d", name, word, least, most) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (b *bounds) word(name string, allowed ...string) string {
	return only(b, name, b.words(name, allowed...))
}

func (b *bounds) number(name string, least, most int) int {
	return only(b, name, b.numbers(name, least, most))
}

func only[T any](b *bounds, name string, values []T) (value T) {
	if b.assume(len(values) == 1, "%s takes exactly one value", name) {
		value = values[0]
	}
	return value
}
