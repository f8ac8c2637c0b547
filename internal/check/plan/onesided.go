package plan

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// A one-sided transfer stays in flight until an entry, a notice or an idle needs its end.

func (p *Planner) explainNotice() bool {
	s, o := p.State, p.op
	likeliest := p.handleOf(p.Sight.sendOf(o))
	if likeliest != 0 && p.notify(likeliest) {
		return true
	}
	for about := range s.Subjects(&o.Action) {
		if about.Message != likeliest && about.Message != 0 && p.spend() && p.notify(about.Message) {
			return true
		}
	}
	if p.outcomes > 0 || !p.excused.Has(contract.RemoteData) {
		return false
	}
	// With data that no put has, it is likeliest to be of one that has no other notice.
	for h := range s.Inbox(o.Endpoint) {
		if m := s.Post(h); m.AwaitsNotice() && !m.Barred() && infer.Of(m).Partner == nil {
			return p.notify(h)
		}
	}
	return false
}

// notify explains the notice as that of this put.
func (p *Planner) notify(h contract.Handle) bool {
	s, m := p.State, p.State.Post(h)
	if !m.AwaitsNotice() || s.Misreports(&p.op.Action, m, s.Post(m.Holder))&^p.excused != 0 {
		return false
	}
	if earlier, before := s.EarlierNotice(h), p.outcomes; earlier != 0 {
		again := func() bool { return p.notify(h) }
		if p.denied(earlier, again) || p.after(contract.Step{Kind: contract.Lose, Message: earlier}, again) {
			return true
		} else if p.outcomes > before || !p.excused.Has(contract.SignalOrder) {
			return false
		}
	}
	read := func() bool {
		start := p.save()
		p.raise(h, contract.Landed)
		return p.apply(contract.Subject{Message: h, Receive: s.Post(h).Holder}) || p.restore(&start)
	}
	return m.Waiting() && p.claimed(h, read) || (!s.Post(h).Waiting() || p.excused.Has(contract.RemoteData)) && read()
}

// after takes a step that ends a transfer, if it is enabled and no notice is to come.
func (p *Planner) after(step contract.Step, then func() bool) bool {
	if !p.State.Can(step) || p.Sight.entryOf(p.State.Post(step.Message)) != nil || !p.spend() {
		return false
	}
	start := p.save()
	p.take(step)
	return then() || p.restore(&start)
}

// denied has a transfer be denied, unless its entry seems to show that it landed.
func (p *Planner) denied(h contract.Handle, then func() bool) bool {
	o := infer.Of(p.State.Post(h))
	lands := p.Sight.Guess && p.Sight.sees(o.Final) && o.Final.Err == ofi.OK && p.State.StageToSucceed(&o.Action) == contract.Landed
	return !lands && p.after(contract.Step{Kind: contract.Deny, Message: h}, then)
}

// deniable returns the transfers whose denial could bear on the op, likeliest first.
func (p *Planner) deniable() []contract.Handle {
	at := p.op.Endpoint
	transfers := p.those(p.State.Deniable(), func(m *contract.Post) bool {
		return (at == calls.Nobody || m.At == at || m.From() == at) && p.frees(m)
	})
	doubt := func(h contract.Handle) (n int) {
		m := p.State.Post(h)
		if final := infer.Of(m).Final; final == nil || final.Err == ofi.OK {
			n++
		}
		if !m.Barred() {
			n += 2
		}
		return n
	}
	slices.SortStableFunc(transfers, func(g, h contract.Handle) int { return cmp.Compare(doubt(g), doubt(h)) })
	return transfers
}

// frees reports whether the denial of m would allow something that is not allowed yet, other than m's own error.
func (p *Planner) frees(m *contract.Post) bool {
	switch s := p.State; {
	case !m.Is(contract.Deniable):
		return false
	case s.ExactAccess:
		return p.op.Event == ofi.EventError && !s.HasDenied(m.From(), m.At)
	case s.Endpoint(m.At).Connectionless():
		return !s.Harms(m.From(), m.At)
	default:
		return !s.HasDenied(m.From(), m.At) && !s.HasDenied(m.At, m.From())
	}
}

// breakByDenial attempts the op again after denials of some of these transfers have each freed something more.
func (p *Planner) breakByDenial(transfers []contract.Handle) bool {
	for i, h := range transfers {
		if p.frees(p.State.Post(h)) && p.denied(h, func() bool { return p.attemptBreaking() || p.breakByDenial(transfers[i+1:]) }) {
			return true
		}
	}
	if p.op.Op != calls.Close && p.op.Op != calls.Crash {
		return false
	}
	return p.prolongHarm(p.those(p.State.Inbox(p.op.Endpoint), func(m *contract.Post) bool {
		return m.Is(contract.Deniable) && m.Is(contract.Harmed) && p.State.Endpoint(m.From()).Live()
	}))
}

// prolongHarm is for a target that goes, and can deny nothing afterwards. A harmed transfer is owed no error,
// so its denial harms all that its initiator posts until the next idle. One for each initiator is enough.
func (p *Planner) prolongHarm(harmed []contract.Handle) bool {
	for i, h := range harmed {
		from := p.State.Post(h).From()
		others := func() []contract.Handle {
			return p.those(slices.Values(harmed[i+1:]), func(m *contract.Post) bool { return m.From() != from })
		}
		if p.denied(h, func() bool { return p.attemptBreaking() || p.prolongHarm(others()) }) {
			return true
		}
	}
	return false
}

// endFlight ends a transfer that cannot stay as it is at an idle, in the way that owes least. Unless told to, it lands none.
func (p *Planner) endFlight(h contract.Handle, land bool) {
	s, m := p.State, p.State.Post(h)
	lose, deny := contract.Step{Kind: contract.Lose, Message: h}, contract.Step{Kind: contract.Deny, Message: h}
	unnoticed := s.OwesNotice(m) && (m.Waiting() && s.Overdue(m) != 0 || m.Stage == contract.Landed && !m.Waiting())
	stuck := m.Barred() || s.OwesNotice(m)
	switch {
	case !unnoticed && !s.OwesLanding(m):
	case (stuck || m.Is(contract.Outstanding) && !m.AwaitsEntry()) && s.Can(lose): // a quiet one that is lost may fail after the idle
		p.take(lose)
	case stuck && s.Can(deny):
		p.take(deny)
	case land:
		p.raise(h, contract.Landed)
	}
}
