package plan

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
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
		cut := entry.Overflow > 0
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

// truncateAny has one more of a sender's messages truncated.
func (p *Planner) truncateAny(sender calls.Name, then func() bool) bool {
	s := p.State
	for h := range s.Outbox(sender) {
		m := s.Post(h)
		if p.mayTruncate(m) && p.claimed(h, func() bool { return s.Post(h).Is(contract.Truncated) && then() }) {
			return true
		}
	}
	return false
}

func (p *Planner) mayTruncate(m *contract.Post) bool {
	if entry := p.Sight.entryOf(m); !m.Waiting() || p.Sight.whole(m) || entry != nil && !entry.Imagined {
		return m.Waiting() && entry != nil && entry.Overflow > 0
	}
	for h := p.State.OldestReceive(m, 0, 0); h != 0 && !p.Stop(); h = p.State.OldestReceive(m, h, 0) {
		if r := p.State.Post(h); (r.Multi() || m.Call.Len > r.Call.Len) && p.allows(m, r) {
			return true
		}
	}
	return false
}

// concerned returns the connected endpoints whose break could bear on the op.
func (p *Planner) concerned() (names []calls.Name) {
	if e := p.State.Endpoint(p.op.Endpoint); e.Peer != calls.Nobody {
		return []calls.Name{e.Name, e.Peer}
	}
	if p.op.Op != calls.Idle && p.op.Op != calls.Events {
		return nil
	}
	for e := range p.State.Endpoints() {
		if e.Peer != calls.Nobody {
			names = append(names, e.Name)
		}
	}
	return names
}

// breakByTruncation attempts the op again after truncations have broken some of these senders' connections.
func (p *Planner) breakByTruncation(senders []calls.Name, brokeAny bool) bool {
	for i, name := range senders {
		if !p.State.BrokenByTruncation(p.State.Endpoint(name)) &&
			p.truncateAny(name, func() bool { return p.breakByTruncation(senders[i+1:], true) }) {
			return true
		}
	}
	return brokeAny && p.attempt()
}
