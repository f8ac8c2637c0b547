package codec

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// ignored lists the field names that have had their warning, the latest first.
// It is never changed, so parsers can share it. Nil is the empty list.
type ignored struct {
	name    string
	warning calls.Warning
	count   int
	earlier *ignored
}

// isNews says whether the name is owed a warning.
func (list *ignored) isNews(name []byte) bool {
	if list != nil && list.count > maxWarnings {
		return false
	}
	for ; list != nil; list = list.earlier {
		if list.name == string(name) {
			return false
		}
	}
	return true
}

func (list *ignored) all() (warnings []calls.Warning) {
	for ; list != nil; list = list.earlier {
		warnings = append(warnings, list.warning)
	}
	slices.Reverse(warnings)
	return warnings
}

// warnOfStrays warns once of each name that was ignored.
func (p *parser) warnOfStrays(o *object) {
	own, owner := p.lineFields(), ""
	if o.isHeader() {
		own, owner = calls.HeaderFields, "the header"
	} else if o.given.Has(calls.FieldOp) && p.err == nil {
		own, owner = o.Op.Fields(), o.Op.String()
	}
	for _, s := range p.strays {
		if s.legal == p.lineFields() {
			s.legal = own.Among(s.legal)
		}
		switch {
		case !p.ignored.isNews(s.name):
		case p.first && calls.SecondFields.Has(fieldNamed(s.name)):
			p.warn(s.name, s.legal, "field "+calls.Quote(s.name)+" is ignored, since it "+needsSecond)
		default:
			p.warn(s.name, s.legal, "unknown field "+calls.Quote(s.name)+" is ignored")
		}
	}
	for f := range o.given.Minus(own).Each() {
		if name := []byte(f.String()); p.ignored.isNews(name) {
			p.warn(name, own.Among(p.lineFields()), fmt.Sprintf("field %q is ignored, since %s does not take it", f, owner))
		}
	}
}

func (p *parser) warn(name []byte, legal calls.Fields, message string) {
	count := 1
	if p.ignored != nil {
		count += p.ignored.count
	}
	if count > maxWarnings {
		message = "more fields are ignored, with no further warning"
	} else if meant := suggest(name, legal); meant != "" {
		message += fmt.Sprintf("; did you mean %q?", meant)
	}
	p.ignored = &ignored{string(name), calls.Warning{Line: p.line, Message: message}, count, p.ignored}
}
