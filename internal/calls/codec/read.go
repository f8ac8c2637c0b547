package codec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"unicode/utf8"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/store"
)

// Options adjusts [Read]. The zero Options reads any number of calls into memory.
type Options struct {
	// MaxCalls, if positive, bounds the calls, and also their entries, events and recovered messages together.
	MaxCalls int
	// SpillAfter and Stop are the spool's. Stop is also asked before each block of text.
	SpillAfter int
	Stop       func() error
	// BlockBytes is how much text one goroutine takes at a time. Zero is a good size.
	BlockBytes int
}

// Read packs the calls of a file into a sealed spool. Each is well formed, but
// whether they fit together is not checked. A refusal is a [*calls.Error];
// warnings are returned even then.
//
// Blocks of text are parsed side by side, each on the guess that it starts
// between two objects and holds nothing that later blocks must know of. Where the
// guess fails the block is parsed again in its turn, so guessing changes no result.
func Read(in io.Reader, opts Options) (*store.Spool, []calls.Warning, error) {
	text, err := plainText(in)
	if err != nil {
		return nil, nil, err
	}
	opts.BlockBytes = cmp.Or(opts.BlockBytes, 512<<10)
	r := reader{Options: opts, in: text, spool: &store.Spool{SpillAfter: opts.SpillAfter, Stop: opts.Stop}}
	err = r.readAll()
	if err == nil && r.spool.Count(calls.AllOps) == 0 {
		err = &calls.Error{Line: 1, Cause: "the file is empty: it holds no calls"}
	}
	if err != nil {
		r.spool.Close()
		return nil, r.warnings(), err
	}
	r.spool.Seal(r.header, r.timed)
	return r.spool, r.warnings(), nil
}

type reader struct {
	Options
	in io.Reader
	// unsent is the text after the end of the last block.
	unsent    []byte
	truncated bool // the gzip data ended early

	// The rest describes the blocks that have been taken.
	knowledge
	spool *store.Spool
	// unparsed is the start of an object that the next block must complete.
	unparsed           []byte
	newlines, lastLine int
	answers            int
	cutLine            int
}

// block is a stretch of text, and a parser that may be at work on it.
type block struct {
	text   bytes.Buffer
	isLast bool
	parser parser
	// assumed is what the parser was told, if it was started on a guess.
	assumed *knowledge
	parsing sync.WaitGroup
}

func (r *reader) readAll() error {
	var queue []*block
	defer func() {
		for _, b := range queue {
			b.parsing.Wait()
		}
	}()
	var spare *block
	for ahead := min(runtime.GOMAXPROCS(0)+2, 8); ; {
		b := spare
		if spare = nil; b == nil {
			b = new(block)
		}
		if err := r.fill(b); err != nil {
			return err
		}
		queue = append(queue, b)
		// The first call says whether the file is timed, so no guess can be right before it.
		guess := r.firstLine != 0 && !b.isLast
		if b.assumed = nil; guess {
			b.assumed = new(r.knowledge)
			b.parsing.Go(func() { b.parser.parse(b.text.Bytes(), *b.assumed, 0, 0, false) })
		}
		for len(queue) >= ahead || len(queue) > 0 && !guess {
			spare, queue = queue[0], queue[1:]
			if err := r.take(spare); err != nil || spare.isLast {
				return err
			}
		}
	}
}

// fill reads the next block, and ends it where an object is likely to start.
func (r *reader) fill(b *block) error {
	if r.Stop != nil {
		if err := r.Stop(); err != nil {
			return err
		}
	}
	b.text.Reset()
	b.text.Write(r.unsent)
	if _, err := io.CopyN(&b.text, r.in, int64(r.BlockBytes)); err != nil {
		b.isLast, r.truncated = true, errors.Is(err, io.ErrUnexpectedEOF)
		if r.truncated || errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	text := b.text.Bytes()
	end := cmp.Or(bytes.LastIndex(text, []byte("\n{"))+1, bytes.LastIndexByte(text, '\n')+1)
	if end == 0 {
		// The last character may be the file's last, and a return may have a line feed to come.
		end = len(bytes.TrimSuffix(text[:max(0, len(text)-utf8.UTFMax)], []byte("\r")))
	}
	r.unsent = append(r.unsent[:0], text[end:]...)
	b.text.Truncate(end)
	return nil
}

// take adds the next block to the spool.
func (r *reader) take(b *block) error {
	b.parsing.Wait()
	p, lineBase := &b.parser, r.newlines
	if !r.guessedRight(b) {
		text := b.text.Bytes()
		if len(r.unparsed) > 0 {
			r.unparsed = append(r.unparsed, text...)
			text = r.unparsed
		}
		p.parse(text, r.knowledge, r.newlines, r.lastLine, b.isLast)
		lineBase = 0
	}
	r.knowledge, r.newlines, r.answers = p.knowledge, lineBase+p.newlines, r.answers+p.answers
	if p.firstObject != 0 {
		r.lastLine = lineBase + p.lastLine
	}
	count := r.spool.Count(calls.AllOps) + p.packer.Len()
	switch {
	case p.err != nil && p.illFormed:
		return &calls.Error{Line: p.line, Call: count + 1, Cause: p.err.Error()}
	case p.err != nil:
		return &calls.Error{Line: p.line, Cause: p.err.Error()}
	case r.MaxCalls > 0 && max(count, r.answers) > r.MaxCalls:
		return &calls.Error{Line: r.lastLine, Cause: fmt.Sprintf("the file has more than the limit of %d calls or entries", r.MaxCalls)}
	case b.isLast && (p.cut || p.inArray || r.truncated):
		r.cutLine = p.line
	}
	r.unparsed = append(r.unparsed[:0], p.data[p.pos:]...)
	return r.spool.Append(&p.packer, lineBase)
}

func (r *reader) guessedRight(b *block) bool {
	p := &b.parser
	return b.assumed != nil && *b.assumed == r.knowledge && p.knowledge == r.knowledge && p.err == nil &&
		len(r.unparsed) == 0 && (p.firstObject == 0 || r.newlines+p.firstObject > r.lastLine)
}

func (r *reader) warnings() []calls.Warning {
	warnings := r.ignored.all()
	if r.sharedLine != 0 {
		warnings = append(warnings, calls.Warning{
			Line: r.sharedLine, Message: "this line holds several objects; they are numbered as if each had a line of its own",
		})
	}
	if r.cutLine != 0 {
		warnings = append(warnings, calls.Warning{Line: r.cutLine, Message: "the file is cut off here; the calls before the cut are used"})
	}
	return warnings
}
