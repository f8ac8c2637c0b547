package explore

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// The hidden steps of the one-sided model, in the specs' terms.

// verb is the kind of such a step.
type verb uint8

const (
	copying verb = iota + 1
	arriving
	claiming
	processing
	placing // from the match on
	writing
	fetching
	spilling
	acting
	landing
	denying
	losing
	counting
	showing
	unnamed // in no spec
)

var verbs = [...]struct{ name, story string }{
	copying:    {"copy", "The provider reads the source buffer of transfer %d."},
	arriving:   {"arrive", "Transfer %d arrives, and needs its initiator no more."},
	claiming:   {"claim", "Send %d claims a receive."},
	processing: {"process", "B's provider takes send %d in."},
	placing:    {"place", "The bytes of send %d are placed."},
	writing:    {"write", "Put %d writes cell %d."},
	fetching:   {"fetch", "Get %d reads cell %d."},
	spilling:   {"spill", "The refused put writes cell %d."},
	acting:     {"act", "Atomic %d takes its step."},
	landing:    {"land", "Transfer %d lands."},
	denying:    {"deny", "Transfer %d is denied."},
	losing:     {"lose", "Transfer %d is lost."},
	counting:   {"count", "Transfer %d is counted."},
	showing:    {"show", "The add shows in the counter."},
	unnamed:    {"unnamed", "Transfer %d takes a step that no spec has."},
}

// remoteStep is a step of the one-sided model, with the spec's numbers in place of handles.
type remoteStep struct {
	verb           verb
	transfer, cell uint8
	// region tells apart two steps that reach one cell through different regions.
	region        uint8
	again, failed bool
}

func (r remoteStep) numbers() []any {
	switch r.verb {
	case showing:
		return nil
	case spilling:
		return []any{r.cell}
	case writing, fetching:
		return []any{r.transfer, r.cell}
	}
	return []any{r.transfer}
}

func (r remoteStep) label() string {
	words := append([]any{verbs[r.verb].name}, r.numbers()...)
	switch {
	case r.again:
		words = append(words, "again")
	case r.failed:
		words = append(words, "error")
	case r.verb == counting:
		words = append(words, "ok")
	}
	return label(words...)
}

func (r remoteStep) story() string { return fmt.Sprintf(verbs[r.verb].story, r.numbers()...) }

var coreVerbs = map[contract.StepKind]verb{
	contract.Copy: copying, contract.Arrive: arriving, contract.Claim: claiming, contract.Match: placing, contract.Place: placing,
	contract.Land: landing, contract.Deny: denying, contract.Lose: losing,
}

// translate returns a step in the spec's terms.
func (d *driver) translate(s *state, step onesided.Step) remoteStep {
	if step.Kind == onesided.Inner {
		post := s.model.Post(step.Inner.Message).Call
		r := remoteStep{verb: cmp.Or(coreVerbs[step.Inner.Kind], unnamed), transfer: uint8(post.Context)}
		if r.verb == landing && !post.Op.OneSided() {
			r.verb = processing
		}
		return r
	}
	switch step.Kind {
	case onesided.CountSpare:
		return remoteStep{verb: unnamed}
	case onesided.CountAdd:
		return remoteStep{verb: showing}
	}
	t := s.outer.Transfer(step.Transfer)
	r := remoteStep{verb: counting, transfer: uint8(t.Call.Context), failed: step.Failed}
	switch step.Kind {
	case onesided.Act:
		r.verb = acting
	case onesided.Write, onesided.Fetch:
		r.verb, r.region = writing, uint8(step.Region)
		r.cell = uint8((int(t.Call.OneSided.Remote.Addr)+step.Lo)/d.cellSize() + 1)
		if t.Call.Result != ofi.OK {
			r.verb = spilling
		} else if r.again = s.transfer(int(r.transfer)).touched.has(int(r.cell)); step.Kind == onesided.Fetch {
			r.verb = fetching
		}
	}
	return r
}

// appendRemote appends the hidden steps that the model has now.
func (d *driver) appendRemote(buf []action, s *state) []action {
	s.outerSteps = s.outer.Steps(s.outerSteps[:0])
	for _, step := range s.outerSteps {
		if r := d.translate(s, step); !r.again || !d.movesOnce {
			buf = append(buf, action{remote: r})
		}
	}
	return buf
}

// takeRemote takes the first step that is wanted, and reports whether there was one.
func (d *driver) takeRemote(s *state, wanted func(onesided.Step, remoteStep) bool) bool {
	s.outerSteps = s.outer.Steps(s.outerSteps[:0])
	i := slices.IndexFunc(s.outerSteps, func(step onesided.Step) bool { return wanted(step, d.translate(s, step)) })
	if i >= 0 {
		s.observeRemote(d.translate(s, s.outerSteps[i]))
		s.outer.Take(s.outerSteps[i])
	}
	return i >= 0
}

// hurry takes the steps that the spec has no name for, since it makes them part of the one before.
func (d *driver) hurry(s *state) {
	skipped := func(step onesided.Step, r remoteStep) bool {
		return r.verb == claiming || r.verb == placing && step.Inner.Kind == contract.Place ||
			(r.verb == copying || r.verb == arriving) && s.send(int(r.transfer)).stage < d.startsAt(s.send(int(r.transfer)).call())
	}
	for d.takeRemote(s, skipped) {
	}
}

func (l *log) observeRemote(r remoteStep) {
	if r.verb == spilling || r.verb == showing || r.verb == unnamed {
		return
	}
	switch m, t := l.send(int(r.transfer)), int(r.transfer); r.verb {
	case copying, arriving:
		m.stage++
	case processing, landing:
		m.stage = processed
	case placing:
		m.stage = placed
	case writing, fetching:
		l.edit().transfers[t-1].touched |= setOf(int(r.cell))
	case denying:
		m.marks |= lost | denied
	case losing:
		m.marks |= lost
	case counting:
		m.marks |= counted
	}
}
