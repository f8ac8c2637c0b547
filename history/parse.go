package history

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ofispec/ofispec/ofi"
)

// Parse reads and validates a history. It takes JSON Lines, a JSON array or
// pretty-printed objects, as UTF-8 or UTF-16, gzipped or not.
//
// A file that is refused gives an [*Error]; any other error comes from
// reading r. Warnings are returned in either case, since they often explain the error.
func Parse(r io.Reader) (*History, []Warning, error) {
	text, err := plainText(r)
	if err != nil {
		return nil, nil, err
	}
	p := parser{
		stream: stream{in: text, decoder: decoder{names: map[string]string{}}},
		spool:  spool{index: map[string]uint64{}},
		warned: map[string]bool{},
		opened: map[ofi.Addr]bool{},
	}
	h, err := p.parse()
	return h, p.warnings, err
}

type parser struct {
	stream
	spool   spool
	history History
	// firstLine is that of the first call, which decides whether the file is timed.
	firstLine  int
	entryCount int
	opened     map[ofi.Addr]bool
	warnings   []Warning
	warned     map[string]bool
}

func (p *parser) parse() (*History, error) {
	var o object
	for {
		err := p.nextObject(&o)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		p.warnOfStrays(&o)
		if p.err == nil {
			p.take(&o)
		}
		if p.err != nil {
			return nil, &Error{Line: p.line, Cause: p.err.Error()}
		}
	}
	if p.cut {
		p.warnings = append(p.warnings, Warning{p.line, "the file is cut off here; the calls before the cut are used"})
	}
	if p.spool.count == 0 {
		return nil, &Error{Line: 1, Cause: "the file is empty: it holds no calls"}
	}
	h := p.history
	h.Calls = p.spool.calls()
	p.matchCase(h.Calls)
	if err := h.Validate(); err != nil {
		return nil, err
	}
	return &h, nil
}

func (p *parser) take(o *object) {
	switch {
	case o.isHeader():
		p.takeHeader(o)
	case !o.given.has(fOp):
		p.stop(errNoOp)
	default:
		p.takeCall(o)
	}
}

// takeHeader lets headers repeat, as they do when the files of several
// processes are concatenated.
func (p *parser) takeHeader(o *object) {
	if o.profile == "" {
		return
	}
	if earlier := p.history.Profile; earlier != "" && earlier != o.profile {
		p.failf("this header names the profile %s, and an earlier one %s", o.profile, earlier)
	}
	p.history.Profile = o.profile
}

func (p *parser) takeCall(o *object) {
	if o.Op == Send || o.Op == Recv {
		p.require(o.given, fLen, o.Op.String())
	}
	p.checkTimes(o)
	c := o.call()
	c.Line = p.line
	if (c.Op == Read || c.Op == Events) && c.Result == ofi.ErrAgain && c.Entries == nil && c.Events == nil {
		c.Result = ofi.OK // libfabric's way to say that the queue is empty
	}
	if c.Op == Open && !c.refused() {
		p.opened[c.Endpoint] = true
	}
	p.entryCount += len(c.Entries) + len(c.Events) + len(c.Recovered)
	switch {
	case len(p.opened) > MaxEndpoints:
		p.stop(errTooManyEndpoints)
	case p.spool.count >= maxCalls:
		p.failf("the file has more than the limit of %d calls", maxCalls)
	case p.entryCount > maxEntries:
		p.failf("the file has more than the limit of %d entries", maxEntries)
	}
	p.spool.add(&c)
}

func (p *parser) checkTimes(o *object) {
	timed := o.given.has(fStart | fEnd)
	if p.firstLine == 0 {
		p.firstLine, p.history.Timed = p.line, timed
	}
	switch {
	case timed && !p.history.Timed:
		p.failf("this call has times and line %d has none; give times on every line or on none", p.firstLine)
	case !timed && p.history.Timed:
		p.failf("this call has no times and line %d has them; give times on every line or on none", p.firstLine)
	case !timed:
	case !o.given.has(fStart):
		p.failf(`this call has an "end" and no "start"`)
	case o.Unreturned && o.given.has(fEnd):
		p.failf(`a call whose result is unknown never returned, so it has no "end"`)
	case !o.Unreturned && !o.given.has(fEnd):
		p.failf(`this call has a "start" and no "end"; if it never returned, its result is "unknown"`)
	}
}

// warnOfStrays warns once of each name that was ignored.
func (p *parser) warnOfStrays(o *object) {
	own, owner := lineFields, ""
	if o.isHeader() {
		own, owner = headerFields, "the header"
	} else if o.given.has(fOp) && p.err == nil {
		own, owner = o.Op.fields(), o.Op.String()
	}
	for _, s := range p.strays {
		if p.warned[string(s.name)] || len(p.warnings) > maxWarnings {
			continue
		}
		if s.legal == lineFields {
			s.legal = own
		}
		p.warn(string(s.name), "unknown field "+quote(s.name)+" is ignored", s.legal.suggest(s.name))
	}
	for f := range (o.given &^ own).each() {
		if name := f.String(); !p.warned[name] {
			p.warn(name, fmt.Sprintf("field %q is ignored, since %s does not take it", name, owner), own.suggest([]byte(name)))
		}
	}
}

func (p *parser) warn(name, message, suggestion string) {
	p.warned[name] = true
	switch {
	case len(p.warnings) > maxWarnings:
		return
	case len(p.warnings) == maxWarnings:
		message = "more fields are ignored, with no further warning"
	case suggestion != "":
		message += fmt.Sprintf("; did you mean %q?", suggestion)
	}
	p.warnings = append(p.warnings, Warning{p.line, message})
}

// matchCase reads a name that was never opened as the one open name that
// differs from it only in case or padding.
func (p *parser) matchCase(calls []Call) {
	key := func(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
	alike := map[string][]ofi.Addr{}
	for name := range p.opened {
		alike[key(string(name))] = append(alike[key(string(name))], name)
	}
	meant := map[ofi.Addr]ofi.Addr{}
	for name := range p.names {
		if candidates := alike[key(name)]; len(candidates) == 1 && !p.opened[ofi.Addr(name)] {
			meant[ofi.Addr(name)] = candidates[0]
		}
	}
	if len(meant) == 0 {
		return
	}
	for i := range calls {
		calls[i].eachName(func(name *ofi.Addr) {
			if opened, ok := meant[*name]; ok {
				*name = opened
			}
		})
	}
}
