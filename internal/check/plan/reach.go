package plan

import (
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Each function here calls then in the least advanced states that have some
// property, until it returns true. If it never does, the state is as it was.

// claimAsScheduled makes the claims that were inferred for the op, in their order.
func (p *Planner) claimAsScheduled(then func() bool) bool {
	s, start, greedy := p.State, p.save(), p.Greedy
	p.Greedy, p.scheduled = true, true
	for entry := p.op.FirstClaim; entry != nil && !p.Stop(); entry = entry.NextClaim {
		m, r := p.handleOf(entry.Partner), p.handleOf(entry.Post)
		if m == 0 || r == 0 || !s.Post(m).Waiting() {
			continue
		}
		// Nearly always nothing stands in the way.
		message, receive := s.Post(m), s.Post(r)
		cut := entry.Err == ofi.ErrTruncated
		step := contract.Step{Kind: contract.Claim, Message: m, Receive: r, Offsets: p.narrow(s.Offsets(message, receive, cut), message, receive, cut)}
		if s.Can(step) {
			p.take(step)
		} else if !p.claimed(m, func() bool { return true }) {
			break
		}
	}
	p.Greedy, p.scheduled = greedy, false
	return len(p.steps) > start.steps && then() || p.restore(&start)
}

// claimed has a waiting message claim a receive.
func (p *Planner) claimed(h contract.Handle, then func() bool) bool {
	return p.pursue(0, func() bool {
		m := p.State.Post(h)
		if m.Waiting() {
			p.wantClaimed(h)
		}
		return m.Holder != 0 && then()
	})
}

// reach brings a message to a stage.
func (p *Planner) reach(h contract.Handle, need contract.Stage, then func() bool) bool {
	climb := func() bool {
		start := p.save()
		p.raise(h, need)
		return p.State.Post(h).Stage >= need && then() || p.restore(&start)
	}
	if need < contract.Matched || need > contract.Placed || !p.State.Post(h).Waiting() {
		return climb()
	}
	return p.claimed(h, climb)
}

// succeed brings a message to where its send may succeed. If a receive is ready for it, it takes that, or something else does.
func (p *Planner) succeed(h contract.Handle, then func() bool) bool {
	s := p.State
	if s.ReadyFor(s.Post(h)) == 0 {
		return p.reach(h, s.Need(s.Post(h)), then)
	}
	return p.pursue(0, func() bool {
		r := s.ReadyFor(s.Post(h))
		if r != 0 {
			p.wantGone(h)
			p.wantVacant(r)
		}
		return r == 0 && p.succeed(h, then)
	})
}

// forEach passes through the choices for one post after another. A post with only one costs no stack.
func (p *Planner) forEach(posts []contract.Handle, settle func(contract.Handle) bool,
	choose func(h contract.Handle, rest func() bool) bool, then func() bool,
) bool {
	start := p.save()
	for len(posts) > 0 && settle(posts[0]) {
		posts = posts[1:]
	}
	if len(posts) == 0 {
		return then() || p.restore(&start)
	}
	return p.spend() && choose(posts[0], func() bool { return p.forEach(posts[1:], settle, choose, then) }) || p.restore(&start)
}

// reachAll brings each message to the stage that it needs, as far as that can be done.
func (p *Planner) reachAll(messages []contract.Handle, need func(*contract.Post) contract.Stage, then func() bool) bool {
	settle := func(h contract.Handle) bool {
		m := p.State.Post(h)
		if m.Waiting() && need(m) >= contract.Matched {
			return false
		}
		p.raise(h, need(m))
		return true
	}
	return p.forEach(messages, settle, func(h contract.Handle, rest func() bool) bool {
		reached := false
		return p.reach(h, need(p.State.Post(h)), func() bool { reached = true; return rest() }) || !reached && rest()
	}, then)
}
