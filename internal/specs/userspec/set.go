package userspec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/internal/printable"
)

var (
	assignment = regexp.MustCompile(`(\w+)\s*=\s*(\{?)\s*([A-Za-z_]\w*)?`)
	literal    = regexp.MustCompile(`^(-?\d+|TRUE|FALSE|".*")$`)
)

// Set changes a constant of the configuration, as Name=value, or Name=a,b for a set.
// A word becomes a string, or a model value where the configuration has those.
func (s *Spec) Set(setting string) error {
	name, value, found := strings.Cut(setting, "=")
	assignments := assignment.FindAllStringSubmatch(comment.ReplaceAllString(s.config, " "), -1)
	i := slices.IndexFunc(assignments, func(a []string) bool { return a[1] == name })
	switch {
	case !found:
		return fmt.Errorf("cannot set %q: want NAME=VALUE", setting)
	case i < 0:
		return fmt.Errorf("cannot set %q: %s gives no value to %q", setting, printable.Text(s.configPath), name)
	}
	isSet, ofModelValues := assignments[i][2] != "", assignments[i][3] != ""
	items := strings.FieldsFunc(strings.Trim(value, "{} "), func(r rune) bool { return r == ',' })
	if !isSet && len(items) != 1 {
		return fmt.Errorf("cannot set %q: %s takes exactly one value", setting, name)
	}
	for i, item := range items {
		if items[i] = strings.TrimSpace(item); !ofModelValues && !literal.MatchString(items[i]) {
			items[i] = strconv.Quote(items[i])
		}
	}
	if value = strings.Join(items, ", "); isSet {
		value = "{" + value + "}"
	}
	// TLC takes the last value given, and the user's lines keep their numbers.
	s.config += "\nCONSTANT " + name + " = " + value + "\n"
	return nil
}
