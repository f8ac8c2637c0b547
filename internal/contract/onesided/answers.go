package onesided

import (
	"reflect"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Answers returns the call once for each result that breaks no rule on the provider as things stand.
// A look, a count and an entry come with all that is known of their bytes and numbers.
func (s *State) Answers(call calls.Action) (answers []calls.Action) {
	for _, a := range s.Core.Answers(call) {
		for about := range s.Core.Subjects(&a) {
			full := s.fill(a, about)
			if s.Judge(&full, about)&^contract.Misuses == 0 && !slices.ContainsFunc(answers, func(b calls.Action) bool { return reflect.DeepEqual(b, full) }) {
				answers = append(answers, full)
			}
		}
	}
	if failed := call; call.Op == calls.CountWait {
		if failed.Result = ofi.ErrIO; s.Judge(&failed, contract.Subject{}) == 0 && !slices.Contains(answers, failed) {
			answers = append(answers, failed)
		}
	}
	return answers
}

// fill adds to a result what the core knows nothing of.
func (s *State) fill(a calls.Action, about contract.Subject) calls.Action {
	var x calls.OneSided
	if a.OneSided != nil {
		x = *a.OneSided
	}
	switch t, r := s.Transfer(s.TransferOf(about.Message)), s.Region(s.RegionNamed(&a)); {
	case a.Result != ofi.OK || a.Err != ofi.OK:
		return a
	case a.Op == calls.Look && r.Call != nil:
		x.Content = s.read(r, r.place(x.Remote.Addr, a.Len), nil).content(a.Len)
	case a.Op == calls.Count:
		c := s.counterOfCall(&a)
		x.Value, x.Errors = c.value, c.errors
	case a.IsEntry() && a.Kind == ofi.EntryGet && t.Call != nil:
		x.Content = t.content.content(t.Call.Len)
	case a.IsEntry() && a.Kind == ofi.EntryAtomic && t.Call != nil && t.Call.Fetches():
		x.Value = t.content.word(0)
	default:
		return a
	}
	a.OneSided = &x
	return a
}
