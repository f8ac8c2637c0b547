package plan

import (
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

func (p *Planner) those(posts iter.Seq[contract.Handle], wanted func(*contract.Post) bool) (picked []contract.Handle) {
	for h := range posts {
		if wanted(p.State.Post(h)) {
			picked = append(picked, h)
		}
	}
	return picked
}

func outstanding(m *contract.Post) bool       { return m.Is(contract.Outstanding) }
func placement(*contract.Post) contract.Stage { return contract.Placed }

func (p *Planner) explainEvent() bool {
	s, a := p.State, &p.op.Action
	if a.Event != ofi.EventEnd {
		before := p.outcomes
		return p.act() || p.outcomes == before && a.Event == ofi.EventError && p.truncateAny(a.Endpoint, anyPost, p.act)
	}
	// The mark need not wait for a canceled message, but then its send has to fail.
	spared := p.those(s.Inbox(a.Endpoint), func(m *contract.Post) bool { return m.Is(contract.Canceled) && outstanding(m) && !m.OneSided() })
	return p.reachAll(p.those(s.Inbox(a.Endpoint), (*contract.Post).HoldsUpEnd), placement, func() bool {
		return p.forEach(spared, func(h contract.Handle) bool { return s.Post(h).Stage >= contract.Placed },
			func(h contract.Handle, rest func() bool) bool { return p.reach(h, contract.Placed, rest) || rest() }, p.act)
	})
}

func (p *Planner) explainRecover() bool {
	found := contract.Recovered(&p.op.Action)
	return p.reachAll(p.those(p.State.Inbox(p.op.Endpoint), func(m *contract.Post) bool { return found[m.Call.Msg] }), placement, p.act)
}

func (p *Planner) explainCancel() bool {
	s, a := p.State, &p.op.Action
	var likeliest contract.Subject
	if h := p.handleOf(p.op.Post); h != 0 && p.op.Post.Op.Transfers() {
		likeliest.Message = h
	} else {
		likeliest.Receive = h
	}
	hit := func(about contract.Subject) bool {
		end := func() bool { return p.apply(about) }
		if about.Receive == 0 || !s.PromptCancel {
			return end()
		}
		return p.fillFirst([]contract.Handle{about.Receive}, end)
	}
	if hit(likeliest) {
		return true
	}
	for about := range s.Subjects(a) {
		if about != likeliest && p.spend() && hit(about) {
			return true
		}
	}
	return false
}

// fillFirst is for an op that withdraws receives. It passes through every choice of which messages claimed them in time.
func (p *Planner) fillFirst(receives []contract.Handle, then func() bool) bool {
	s := p.State
	return p.pursue(0, func() bool {
		open := func(h contract.Handle) bool { return s.Post(h).Status == contract.Accepting }
		awaited := slices.IndexFunc(receives, func(h contract.Handle) bool { return open(h) && p.awaited(s.Post(h)) })
		if awaited < 0 && then() {
			return true
		}
		if awaited >= 0 {
			p.wantFilled(receives[awaited])
		}
		for _, h := range receives {
			if open(h) && !p.enough() {
				p.wantFilled(h)
			}
		}
		return false
	})
}

func (p *Planner) explainShutdown() bool {
	s, name := p.State, p.op.Endpoint
	return p.endSends(name, func() bool { return p.fillFirst(slices.Collect(s.Receives(name)), p.act) })
}

// endSends passes through every choice of which of a sender's sends reach their level in time.
func (p *Planner) endSends(sender calls.Name, then func() bool) bool {
	s := p.State
	need := func(h contract.Handle) contract.Stage { return min(s.StageToSucceed(s.Post(h).Call), contract.Placed) }
	settle := func(h contract.Handle) bool {
		stage := need(h)
		if stage >= contract.Matched {
			return s.Post(h).Stage >= stage
		}
		p.raise(h, stage) // these stages forbid nothing on a broken connection
		return stage < contract.Landed || !s.Post(h).Barred() || !s.PendingSends
	}
	judged := func(m *contract.Post) bool { return m.AwaitsEntry() || outstanding(m) && s.PendingSends }
	return p.forEach(p.those(s.Outbox(sender), judged), settle, func(h contract.Handle, rest func() bool) bool {
		if s.Post(h).Barred() {
			return p.denied(h, rest) || rest() // a denial is a cause to fail
		}
		final := infer.Of(s.Post(h)).Final
		fails := final != nil && final.Err != ofi.OK
		return fails && rest() || p.reach(h, need(h), rest) || !fails && rest() ||
			// A claim that truncates it is a cause to fail, even if the message is then lost.
			p.mayTruncate(s.Post(h)) && p.truncated(h, rest)
	}, then)
}

func (p *Planner) explainClose(e *contract.Endpoint) bool {
	switch s := p.State; {
	case e.Connectionless() && s.DrainingClose:
		return p.reachAll(slices.Collect(s.Outbox(e.Name)), func(*contract.Post) contract.Stage { return contract.Arrived }, p.act)
	case !e.Connectionless() && s.PendingSends && !s.Broken(e):
		return p.endSends(e.Name, p.act)
	}
	return p.act()
}

// explainTouch has a quiet send's buffer copied in time, or not.
func (p *Planner) explainTouch() bool {
	quiet := p.those(p.State.SendsWith(p.op.Endpoint, p.op.Context), func(m *contract.Post) bool { return !m.AwaitsEntry() && m.Lends() })
	return len(quiet) > 0 && p.reachAll(quiet, func(*contract.Post) contract.Stage { return contract.Copied }, p.act) || p.act()
}

// quiesce ends the flights, loses what would otherwise be overdue, takes messages to gone peers as far as an idle demands, and applies it.
func (p *Planner) quiesce() bool {
	s, start := p.State, p.save()
	need := func(m *contract.Post) (stage contract.Stage) {
		if s.OwesQuietError(m) && s.OwesEntries(s.Endpoint(m.From())) {
			stage = s.StageToSucceed(m.Call)
		}
		if s.OwesLateError(m) {
			stage = max(stage, contract.Matched)
		}
		return stage
	}
	for _, h := range slices.Collect(s.Deniable()) {
		p.endFlight(h, false) // first, since a denial may let others be lost
	}
	var owing []contract.Handle
	for e := range s.Endpoints() {
		if e.Gone() {
			owing = append(owing, p.those(s.Inbox(e.Name), func(m *contract.Post) bool { return need(m) != contract.Posted })...)
			continue
		}
		for h := range s.Waiting(e.Name) {
			step := contract.Step{Kind: contract.Reject, Message: h}
			if !s.Post(h).Is(contract.Undefined) || !s.Can(step) { // where it owes no entry, a rejection only adds freedoms
				step.Kind = contract.Lose
			}
			if s.OwesEntries(e) && s.Can(step) && s.Overdue(s.Post(h)) != 0 && !s.Post(h).OneSided() {
				p.take(step)
			}
		}
	}
	for e := range s.Endpoints() {
		if e.Live() && s.OwesEntries(e) {
			for _, h := range p.those(s.Inbox(e.Name), (*contract.Post).OneSided) {
				p.endFlight(h, true)
			}
		}
	}
	return p.reachAll(owing, need, p.act) || p.restore(&start)
}
