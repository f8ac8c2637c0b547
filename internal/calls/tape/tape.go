// Package tape is a history as the checker reads it: valid, split into actions,
// and in order of time, whatever the order and the length of its file.
package tape

import (
	"io"
	"iter"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/codec"
	"github.com/ofispec/ofispec/internal/calls/store"
	"github.com/ofispec/ofispec/internal/calls/validate"
)

// Tape is a valid history. Any number of goroutines may read it at once.
type Tape struct {
	store store.Store
	facts validate.Facts
	calls int
	// only, if set, picks the actions of a view. It keeps all the parts of a call, or none.
	only func(*calls.Action) bool
}

// Of returns a view of h, which must not change while the tape is in use, or
// the error of h.Validate. Calls with no Line are numbered as history.Write would place them.
func Of(h *history.History) (*Tape, error) {
	list, facts, err := validate.History(internalHistory(h))
	if err != nil {
		return nil, public(err)
	}
	return &Tape{store: list, facts: facts, calls: len(h.Calls)}, nil
}

// Option adjusts [Read].
type Option func(*codec.Options)

// StopWhen has Read call stop every few milliseconds, and give up with its first error.
func StopWhen(stop func() error) Option { return func(o *codec.Options) { o.Stop = stop } }

// Read is history.Parse for a file of any length. All but the first few
// megabytes of the tape lie in a temporary file, which [Tape.Close] frees.
func Read(r io.Reader, options ...Option) (*Tape, []history.Warning, error) {
	opts := codec.Options{SpillAfter: 4 << 20}
	for _, apply := range options {
		apply(&opts)
	}
	spool, found, err := codec.Read(r, opts)
	var warnings []history.Warning
	for _, w := range found {
		warnings = append(warnings, history.Warning(w))
	}
	if err != nil {
		return nil, warnings, public(err)
	}
	facts, err := validate.Store(spool)
	if err != nil {
		spool.Close()
		return nil, warnings, public(err)
	}
	spool.Stop = nil // a verdict must be quoted even when time is up
	return &Tape{store: spool, facts: facts, calls: spool.Count(calls.AllOps)}, warnings, nil
}

// Names holds every name that an action uses. It must not be added to.
func (t *Tape) Names() *calls.Names { return t.store.Names() }

// Profile returns the profile that the header names, or "".
func (t *Tape) Profile() history.ProfileName { return history.ProfileName(t.store.Header().Profile) }

// Header returns all that the header says.
func (t *Tape) Header() calls.Header { return t.store.Header() }

// Timed reports whether the calls have times of their own.
func (t *Tape) Timed() bool { return t.store.Timed() }

// Calls returns the number of calls.
func (t *Tape) Calls() int { return t.calls }

// Len returns the number of actions.
func (t *Tape) Len() int { return t.facts.Actions }

// HasIdle reports whether any call is an idle.
func (t *Tape) HasIdle() bool { return t.Has(calls.SetOf(calls.Idle)) }

// Has reports whether any call has one of the ops.
func (t *Tape) Has(ops calls.OpSet) bool { return t.store.Count(ops) > 0 }

// Close frees the tape.
func (t *Tape) Close() error { return t.store.Close() }

// Lines returns the calls on the given lines, in the order of the file.
func (t *Tape) Lines(lines []int) ([]history.Call, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	h, err := t.store.History(lines)
	return publicHistory(h).Calls, err
}

// History returns every call, at some 350 bytes each.
func (t *Tape) History() (*history.History, error) {
	h, err := t.store.History(nil)
	return publicHistory(h), err
}

// Actions is a reading of a tape, in batches.
type Actions = iter.Seq2[[]calls.Action, error]

// Actions yields all actions in order of Start, with ties in the order of the
// file. The parts of a call are adjacent, in order, and in one batch. A batch
// is good until the next one. An error comes last, and with no batch.
//
// In an untimed history, Start and End are twice the index of the call.
// End is [calls.Never] for a call that did not return.
func (t *Tape) Actions() Actions {
	return func(yield func([]calls.Action, error) bool) {
		read := t.marking(t.store.ByStart())
		batch := make([]calls.Action, 0, min(t.Len(), store.BatchSize*5/4))
		for {
			var err error
			if batch, err = read(batch[:0]); err != nil {
				yield(nil, err)
				return
			}
			if len(batch) == 0 {
				return
			}
			if t.only != nil {
				batch = slices.DeleteFunc(batch, func(a calls.Action) bool { return !t.only(&a) })
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
}

// Only returns a view with just the wanted actions, which needs no closing. It is of no use if stop cut it short.
func (t *Tape) Only(wanted func(*calls.Action) bool, stop func() bool) (*Tape, error) {
	view := *t
	view.only = func(a *calls.Action) bool { return wanted(a) && (t.only == nil || t.only(a)) }
	actions, count := 0, 0
	for batch, err := range view.Actions() {
		if err != nil || stop() {
			return &view, err
		}
		for i := range batch {
			if actions++; batch[i].Part == 0 {
				count++
			}
		}
	}
	view.facts.Actions, view.calls = actions, count
	return &view, nil
}

// marking adds the flags that depend on the whole history.
func (t *Tape) marking(read store.Reader) store.Reader {
	return func(batch []calls.Action) ([]calls.Action, error) {
		batch, err := read(batch)
		for i := range batch {
			if a := &batch[i]; a.Op == calls.Send {
				if _, named := slices.BinarySearch(t.facts.Named, a.Msg); !named {
					a.Flags |= calls.Forgettable
				}
			}
		}
		return batch, err
	}
}
