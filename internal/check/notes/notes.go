// Package notes tells of trouble that breaks no rule. It watches a witness being replayed.
package notes

import (
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
)

// Kind is a kind of trouble.
type Kind string

// The kinds.
const (
	LostAtClose Kind = "lost-at-close"
	Stuck       Kind = "stuck"
)

// Note is linearizability.Note.
type Note struct {
	Kind    Kind
	Message string
	Lines   []int
}

// most bounds the notes of each kind.
const most = 100

// Watcher gathers the notes of one run. The zero value is ready for use.
type Watcher struct {
	closes map[calls.Name]*calls.Action
	drops  []drop
	stuck  []Note // as of the latest idle, unless something has moved since
}

// drop is the messages to one endpoint that one close has cost.
type drop struct {
	close *calls.Action
	to    calls.Name
	first *calls.Action
	count int
}

// Step hears of a hidden step before it is taken.
func (w *Watcher) Step(s *contract.State, step contract.Step) {
	if m := s.Post(step.Message); step.Kind == contract.Lose && w.closes[m.From()] != nil {
		w.drop(w.closes[m.From()], m)
	}
}

// Action hears of an action before it is applied, and whether it is a finding.
func (w *Watcher) Action(s *contract.State, a *calls.Action, found bool) {
	switch {
	case a.Op == calls.Idle && found:
		w.stuck = nil // whoever waits does so for that reason
	case a.Op == calls.Idle:
		w.stuck = w.stuckPosts(s)
	case a.Op.Observed() || !a.Op.TakesEffect(a.Result):
	case a.Op == calls.Close && s.Endpoint(a.Endpoint).Live():
		w.close(s, a)
		fallthrough
	case a.Op.Class() != calls.Query || a.Is(calls.Answered) || a.Takes():
		w.stuck = nil
	}
}

func (w *Watcher) close(s *contract.State, a *calls.Action) {
	if w.closes == nil {
		w.closes = map[calls.Name]*calls.Action{}
	}
	w.closes[a.Endpoint] = a
	for h := range s.Inbox(a.Endpoint) {
		if m := s.Post(h); m.Stage < contract.Seen && !m.Is(contract.Lost) && !s.Endpoint(m.At).Leaky() {
			w.drop(a, m)
		}
	}
}

func (w *Watcher) drop(by *calls.Action, m *contract.Post) {
	if m.Is(contract.Canceled | contract.Undefined | contract.Forgiven) {
		return
	}
	if i := slices.IndexFunc(w.drops, func(d drop) bool { return d.close == by && d.to == m.At }); i >= 0 {
		w.drops[i].count++
	} else if len(w.drops) < most {
		w.drops = append(w.drops, drop{by, m.At, m.Call, 1})
	}
}

// Notes returns those of the run so far.
func (w *Watcher) Notes(names *calls.Names) (notes []Note) {
	for _, d := range w.drops {
		what := "%[4]v"
		if d.count > 1 {
			what = humanize.Comma(int64(d.count)) + " messages, the first of them %[4]v"
		}
		story := "%[1]v's %[2]v dropped " + what + ", on the way to %[3]v. A close may drop what has not arrived: " +
			"first read the entry of each send at level transmit, or wait for an answer."
		if d.to == d.close.Endpoint {
			story = "%[1]v's %[2]v dropped " + what + ", which it had not received."
		}
		notes = append(notes, tell(names, LostAtClose, story, d.close.Endpoint, d.close, d.to, d.first))
	}
	return append(notes, w.stuck...)
}

func tell(names *calls.Names, kind Kind, story string, args ...any) Note {
	told := contract.Tell(names, 0, nil, story, args...)
	return Note{kind, told.Story, told.Lines}
}
