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
	Overslept   Kind = "overslept"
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
	lost   map[calls.Name][]*calls.Action // the sends of the messages to each endpoint that never came
	stuck  []Note                         // as of the latest idle, unless something has moved since

	overslept []Note
	hazards   []Note
	told      map[told]bool
}

// drop is the messages to one endpoint that one close has cost.
type drop struct {
	close *calls.Action
	to    calls.Name
	sends []*calls.Action
}

// Step hears of a hidden step before it is taken.
func (w *Watcher) Step(s *contract.State, step contract.Step) {
	if step.Kind != contract.Lose || s.Post(step.Message).OneSided() {
		return
	}
	if w.lost == nil {
		w.lost = map[calls.Name][]*calls.Action{}
	}
	m := s.Post(step.Message)
	if !m.Is(contract.Canceled) {
		w.lost[m.At] = append(w.lost[m.At], m.Call)
	}
	if w.closes[m.From()] != nil {
		w.drop(w.closes[m.From()], m)
	} else if from := s.Endpoint(m.From()); !m.Is(contract.Canceled|contract.Undefined) && (from.Disabled() || s.Endpoint(m.At).Disabled()) {
		w.hazard(s, LostAfterTruncation, "%v never got %v from %v. "+disabled, m.At, m, from)
	}
}

// Action hears of an action before it is applied, and whether it is a finding.
func (w *Watcher) Action(s *contract.State, a *calls.Action, about contract.Subject, found bool) {
	// A truncation with wrong lengths is a finding, and may overtake other entries as well.
	if a.IsEntry() && (!found || a.Delivers()) {
		w.entry(s, a, about)
	}
	switch {
	case a.Is(calls.Overslept) && !found && len(w.overslept) < most:
		w.overslept = append(w.overslept, tell(s.Names, Overslept, "the run that wrote this history saw %v's %v sleep through an entry, "+
			"which breaks wake. No history can show that the entry was ready, so the verdict leaves it out: replay its scenario to see it.", a.Endpoint, a))
	case a.Op == calls.Idle && found:
		w.stuck = nil // whoever waits does so for that reason
	case a.Op == calls.Idle:
		w.stuck = w.stuckPosts(s)
		w.withheldEntries(s, a)
	case a.Op.Observed() || a.Op.OnMemory() || !a.Op.TakesEffect(a.Result):
	case a.Delivers() && w.closes[a.Endpoint] != nil:
		w.undrop(a)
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
		if m := s.Post(h); m.Stage < contract.Seen && !m.Is(contract.Lost) && !m.OneSided() && !s.Endpoint(m.At).Leaky() {
			w.drop(a, m)
		}
	}
}

func (w *Watcher) drop(by *calls.Action, m *contract.Post) {
	if m.Is(contract.Canceled | contract.Undefined | contract.Forgiven) {
		return
	}
	if i := slices.IndexFunc(w.drops, func(d drop) bool { return d.close == by && d.to == m.At }); i >= 0 {
		w.drops[i].sends = append(w.drops[i].sends, m.Call)
	} else if len(w.drops) < most {
		w.drops = append(w.drops, drop{by, m.At, []*calls.Action{m.Call}})
	}
}

// undrop takes back a message whose entry its closed receiver had left in a queue.
func (w *Watcher) undrop(entry *calls.Action) {
	for i := range w.drops {
		if d := &w.drops[i]; d.close == w.closes[entry.Endpoint] && d.to == entry.Endpoint && len(d.sends) > 0 {
			j := max(0, slices.IndexFunc(d.sends, func(send *calls.Action) bool { return send.Msg == entry.Msg }))
			d.sends[j], d.sends = d.sends[0], d.sends[1:]
		}
	}
}

// Notes returns those of the run so far.
func (w *Watcher) Notes(names *calls.Names) (notes []Note) {
	for _, d := range w.drops {
		if len(d.sends) == 0 {
			continue
		}
		what := "%[4]v"
		if len(d.sends) > 1 {
			what = humanize.Comma(int64(len(d.sends))) + " messages, the first of them %[4]v"
		}
		story := "%[1]v's %[2]v dropped " + what + ", on the way to %[3]v. A close may drop what has not arrived: " +
			"first read the entry of each send at level transmit, or wait for an answer."
		if d.to == d.close.Endpoint {
			story = "%[1]v's %[2]v dropped " + what + ", with no entry read."
		}
		notes = append(notes, tell(names, LostAtClose, story, d.close.Endpoint, d.close, d.to, d.sends[0]))
	}
	return slices.Concat(notes, w.overslept, w.hazards, w.stuck)
}

func tell(names *calls.Names, kind Kind, story string, args ...any) Note {
	told := contract.Tell(names, 0, nil, story, args...)
	return Note{kind, told.Story, told.Lines}
}
