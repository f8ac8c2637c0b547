package codec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/store"
	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/ofi"
)

// knowledge is what the earlier part of a file means for the rest. It seldom changes.
type knowledge struct {
	header calls.Header
	// second says that a header has named version 2.
	second bool
	// firstLine is that of the first call, which decides whether the file is timed.
	firstLine int
	timed     bool
	inArray   bool
	// sharedLine is the first line with more than one object.
	sharedLine int
	ignored    *ignored
}

// parser finds the top-level objects of a block of text: one to a line, spread
// over many, or in an array. It stops at an error, or with pos at the start of
// something that the next block must complete.
type parser struct {
	decoder
	knowledge
	packer store.Packer
	cache  nameCache
	object object
	isLast bool

	// line is the number of the current object, and lastLine that of the last whole one.
	line, lastLine int
	// firstObject is the line on which the block's first whole object stands.
	firstObject int
	// answers counts entries, events and recovered messages.
	answers int
	// cut says that the file ends inside an object, and illFormed that err is about a whole call.
	cut, illFormed bool
}

const (
	byteOrderMark = "\ufeff"
	needsSecond   = `needs a header with "ofispec":2`
)

var errTooLong = fmt.Errorf("the line or object is longer than the limit of %d MiB", maxObjectBytes>>20)

// parse starts afresh on text that follows so many newlines, and an object numbered lastLine.
func (p *parser) parse(text []byte, known knowledge, newlines, lastLine int, isLast bool) {
	if isLast {
		text = bytes.TrimSuffix(text, []byte("\ufffd")) // UTF-16 that was cut inside a character
	}
	p.decoder = decoder{scanner: scanner{data: text, newlines: newlines}, names: &p.cache, first: !known.second}
	p.knowledge, p.lastLine, p.isLast = known, lastLine, isLast
	p.firstObject, p.answers, p.cut, p.illFormed = 0, 0, false, false
	p.packer.Reset()
	for more := true; more && p.err == nil; {
		if p.peek() == '{' {
			more = p.nextObject()
		} else {
			more = p.skipSeparator()
		}
	}
	p.packer.Sort()
	p.entries, p.contents, p.bytes, p.object = nil, nil, nil, object{} // one read can hold many megabytes
}

// skipSeparator passes one thing that may stand between objects, and says whether the block goes on.
func (p *parser) skipSeparator() bool {
	p.line = max(p.newlines+1, p.lastLine)
	rest := p.data[p.pos:]
	startsWith := func(prefix string) bool { return bytes.HasPrefix(rest, []byte(prefix)) }
	switch {
	case startsWith(","):
		p.pos++
	case startsWith("[") && !p.inArray, startsWith("]") && p.inArray:
		p.inArray = !p.inArray
		p.pos++
	case startsWith(byteOrderMark):
		p.pos += len(byteOrderMark)
	case startsWith("#") || startsWith("//"):
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 && len(rest) > maxObjectBytes {
			p.stop(errTooLong)
		}
		p.pos += max(end, 0)
		return end >= 0
	case isPadding(rest):
		if len(rest) > maxObjectBytes {
			p.failf("the file holds NUL bytes, not JSON")
		}
		return false
	case !p.isLast && len(rest) < len(byteOrderMark):
		return false
	default:
		p.unexpected("an object")
	}
	return true
}

// nextObject reads the object at pos, and says whether the block held all of it.
func (p *parser) nextObject() bool {
	o, text, start, newlines := &p.object, p.data, p.pos, p.newlines
	p.line = max(newlines+1, p.lastLine+1)
	p.data = text[:min(len(text), start+maxObjectBytes)]
	if p.decoder.object(o); p.first && p.err == nil && o.version > firstVersion {
		p.first, p.second, p.pos, p.newlines = false, true, start, newlines
		p.decoder.object(o) // the version holds for the header's own fields too
	}
	p.data = text
	if p.err != nil && errors.Is(p.err, errCut) {
		if len(text)-start > maxObjectBytes {
			p.err = errTooLong
		} else {
			p.err, p.pos, p.newlines, p.cut = nil, start, newlines, true
		}
		return false
	}
	if p.firstObject == 0 {
		p.firstObject = newlines + 1
	}
	if p.lastLine = p.line; p.line != newlines+1 && p.sharedLine == 0 {
		p.sharedLine = newlines + 1
	}
	p.warnOfStrays(o)
	switch {
	case p.err != nil:
	case o.isHeader():
		p.takeHeader(o)
	case !o.given.Has(calls.FieldOp):
		p.stop(errNoOp)
	default:
		p.takeCall(o)
	}
	return true
}

// takeHeader lets headers repeat, as they do when the files of several
// processes are concatenated.
func (p *parser) takeHeader(o *object) {
	take := func(f calls.Field, known *string, given string) {
		if *known != "" && given != "" && *known != given {
			p.failf("this header names the %s %s, and an earlier one %s", f, printable.Text(given), printable.Text(*known))
		}
		*known = cmp.Or(given, *known)
	}
	take(calls.FieldProfile, &p.header.Profile, o.header.Profile)
	take(calls.FieldProvider, &p.header.Provider, o.header.Provider)
	take(calls.FieldProviderVersion, &p.header.Version, o.header.Version)
}

func (p *parser) takeCall(o *object) {
	if p.first && o.Op.Second() {
		p.failf("%s %s", o.Op, needsSecond)
	}
	p.require(o.given, o.Op.Required(), o.Op.String())
	if p.checkTimes(o); p.err != nil {
		return
	}
	c := o.call()
	if c.Line = p.line; p.first && c.Op == calls.Peek {
		c.Context = 0 // version 1 ignores it
	}
	if (c.Op == calls.Read || c.Op == calls.Events) && c.Result == ofi.ErrAgain && c.Entries == nil && c.Events == nil {
		c.Result = ofi.OK // libfabric's way to say that the queue is empty
	}
	if p.err = c.WellFormed(p.timed); p.err != nil {
		p.illFormed = true
		return
	}
	p.answers += len(c.Entries) + len(c.Events) + len(c.Recovered)
	p.packer.Add(c)
}

func (p *parser) checkTimes(o *object) {
	hasStart, hasEnd := o.given.Has(calls.FieldStart), o.given.Has(calls.FieldEnd)
	timed := hasStart || hasEnd
	if p.firstLine == 0 {
		p.firstLine, p.timed = p.line, timed
	}
	switch {
	case timed && !p.timed:
		p.failf("this call has times and line %d has none; give times on every line or on none", p.firstLine)
	case !timed && p.timed:
		p.failf("this call has no times and line %d has them; give times on every line or on none", p.firstLine)
	case !timed:
	case !hasStart:
		p.failf(`this call has an "end" and no "start"`)
	case o.Unreturned && hasEnd:
		p.failf(`a call whose result is unknown never returned, so it has no "end"`)
	case !o.Unreturned && !hasEnd:
		p.failf(`this call has a "start" and no "end"; if it never returned, its result is "unknown"`)
	}
}
