package explore

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// account is what a promise covers.
type account uint8

const (
	anyTarget account = iota
	toB
	toC
	rx
)

var accountNames = []string{"any", "B", "C", "rx"}

func (ac account) String() string { return accountNames[ac] }

const waitDone = 255

// queue is a hidden queue.
type queue struct {
	to     account
	length int
}

// lender is the provider of Credits.tla. With queued, it settles each result by
// its hidden queues, and the Go model judges it. Otherwise it tries every result.
type lender struct {
	*driver
	queued bool
	queues []queue
	depth  int
}

func newLender(d *driver) *lender {
	p := &lender{driver: d, queued: d.word("Policy", "any", "queues") == "queues", depth: d.number("Depth", 1, maxPosts)}
	for _, to := range p.accounts("Targets", "B", "C") {
		for _, size := range d.words("Sizes", "small", "large") {
			p.queues = append(p.queues, queue{to, 1 + int(bit(size == "large"))})
		}
	}
	d.assume(len(p.queues) > 0, "Targets and Sizes cannot be empty")
	return p
}

func (p *lender) accounts(constant string, allowed ...string) []account {
	var accounts []account
	for _, name := range p.words(constant, allowed...) {
		accounts = append(accounts, account(slices.Index(accountNames, name)))
	}
	return accounts
}

func unfinished(m *sendLog) bool { return m.entries == 0 || m.stage < matched }

func (p *lender) room(l *log, q queue) int {
	return p.depth - l.countSends(func(m *sendLog) bool {
		return unfinished(m) && string(m.call().Peer) == q.to.String() && m.call().Len == q.length
	})
}

// safe returns the room in the fullest queue that an account covers.
func (p *lender) safe(l *log, ac account) int {
	if ac == rx {
		return p.depth - int(l.posted) + len(l.got)
	}
	least := p.depth
	for _, q := range p.queues {
		if ac == anyTarget || ac == q.to {
			least = min(least, p.room(l, q))
		}
	}
	return least
}

// settle has the hidden queues, if there are any, decide when m happens.
func (p *lender) settle(m *move, when func(*log) bool) *move {
	if m.decided = p.queued; p.queued {
		m.and(func(s *state) bool { return when(&s.log) })
	}
	return m
}

// promised reads the ledger, the applications' own count of what they were promised.
func (l *log) promised(ac account) int { return int(l.notes[noteLedger+ac]) }

func (l *log) raise(ac account, n int) {
	for covered := range rx + 1 {
		if covered == ac || ac == anyTarget && covered != rx {
			l.notes[noteLedger+covered] = uint8(max(n, l.promised(covered)))
		}
	}
}

func spend(accounts ...account) func(*log) {
	return func(l *log) {
		for _, ac := range accounts {
			l.notes[noteLedger+ac] = uint8(max(0, l.promised(ac)-1))
		}
	}
}

// groundless reports whether nothing explains a refusal on an account, in libfabric.
func (p *lender) groundless(l *log, ac account) bool {
	if ac == rx {
		return !p.strict && len(l.got) == int(l.posted)
	}
	return !p.strict && ac == toB && l.sent < l.posted &&
		l.everySend(func(m *sendLog) bool { return m.entries > 0 && m.stage == seen })
}

func (l *log) endRun(ac account) {
	l.notes[noteBalks+ac] = 0
	l.notes[noteBalked] &^= 1 << ac
}

// balk counts a refusal in its run, if it is the first since an idle.
func (p *lender) balk(l *log, ac account) {
	if !p.groundless(l, ac) {
		l.endRun(ac)
	} else if l.notes[noteBalked]>>ac&1 == 0 {
		l.notes[noteBalks+ac]++
		l.notes[noteBalked] |= 1 << ac
	}
}

func (l *log) longestRun() uint8 { return slices.Max(l.notes[noteBalks:noteBalked]) }

func (l *log) complain(wrong bool, rule contract.Rule) {
	l.broken |= contract.RuleSet(bit(wrong)) << rule
}

// credits drives Credits.tla.
func credits(d *driver) {
	p := newLender(d)
	known := append([]string{"any", "rx"}, d.words("Targets", "B", "C")...)
	asks, waits := p.accounts("Asks", known...), p.accounts("Waits", known...)
	d.open(ofi.Config{TxSize: p.depth, RxSize: p.depth}, a, b, c)
	if d.strict {
		d.startLog.raise(anyTarget, p.depth)
		d.startLog.raise(rx, p.depth)
	}

	p.offerPosts(slices.Contains(asks, rx))
	for _, ac := range asks {
		for n := range p.depth + 1 {
			p.settle(p.offerAnswer(label("credits", ac, n), ac, n), func(l *log) bool { return n == p.safe(l, ac) })
		}
	}
	for _, ac := range waits {
		p.offerWait(ac)
	}
	if len(waits) > 0 {
		d.add(move{
			label: "read B timeout", story: "B's blocking read times out.",
			call: &history.Call{Op: history.Read, Endpoint: b, Result: ofi.ErrTimeout},
		})
	}
	d.offerIdle().also(func(l *log) {
		if l.notes[noteBalked] = 0; d.strict {
			l.raise(anyTarget, p.depth-l.countSends(unfinished))
			l.raise(rx, p.safe(l, rx))
		}
	}).fair = reading

	p.rules()
	d.witness(p.queued && d.sends >= p.depth, "QueueFills", func(s *state) bool { return p.safe(&s.log, anyTarget) == 0 })
	d.witness(d.sends >= p.depth, "PromiseSpent", func(s *state) bool { return s.sent > 0 && s.promised(anyTarget) == 0 })
	d.witness(len(waits) > 0, "WaitEnds", func(s *state) bool { return s.notes[noteWaiter] == waitDone })
	d.witness(!d.strict && !p.queued && d.receives > 0 && p.queues[0].to == toB, "SendRefusedTwice", func(s *state) bool {
		return s.notes[noteBalks+toB] == 2 && (s.sent > 0 || d.receives == 1)
	})
	d.witness(!d.strict && !p.queued && slices.Contains(asks, rx), "ReceiveRefusedTwice",
		func(s *state) bool { return s.notes[noteBalks+rx] == 2 })
}

func (p *lender) offerPosts(asksRx bool) {
	again := func(call history.Call, ac account, name, story string) *move {
		call.Result = ofi.ErrAgain
		return p.add(move{label: name, story: story, call: &call, note: func(l *log) {
			l.complain(l.promised(ac) > 0, contract.CreditPromise)
			p.balk(l, ac)
		}})
	}
	for _, q := range p.queues {
		size := [...]string{1: "small", "large"}[q.length]
		call := history.Call{Op: history.Send, Endpoint: a, Peer: ofi.Addr(q.to.String()), Len: q.length, Inject: true}
		refusal := again(call, q.to, label("again", q.to, size), fmt.Sprintf("A's next %s send to %v is refused: again.", size, q.to))
		p.settle(refusal, func(l *log) bool { return p.room(l, q) == 0 })
		for m := range upTo(p.sends) {
			send := p.offerSend(m, call, ", a "+size+" one", q.to, size).also(spend(anyTarget, toB, toC)).also(func(l *log) { l.endRun(q.to) })
			p.settle(send, func(l *log) bool { return p.room(l, q) > 0 })
		}
	}
	if asksRx {
		refusal := again(history.Call{Op: history.Recv, Endpoint: b}, rx, "again rx", "B's next receive is refused: again.")
		p.settle(refusal, func(l *log) bool { return p.safe(l, rx) == 0 })
	}
	for r := range upTo(p.receives) {
		recv := p.offerRecv(r, history.Call{Len: 2}).also(spend(rx)).also(func(l *log) { l.endRun(rx) })
		p.settle(recv, func(l *log) bool { return p.safe(l, rx) > 0 }).fair = reading
		for m := range upTo(p.sends) {
			p.offerMessage(a, messageEntry(r, m, 1, 2))
			p.offerMessage(a, messageEntry(r, m, 2, 2))
		}
	}
	for m := range upTo(p.sends) {
		p.offerSendEntries(m, ofi.Context(m))
	}
}

// creditCall returns a call that speaks of n credits on an account.
func creditCall(op history.Op, ac account, n int) *history.Call {
	call := &history.Call{Op: op, Endpoint: a, Credits: ofi.Credits{Tx: ofi.Some(n)}}
	if ac == rx {
		call.Endpoint, call.Credits = b, ofi.Credits{Rx: ofi.Some(n)}
	} else if ac != anyTarget {
		call.Peer = ofi.Addr(ac.String())
	}
	return call
}

func (ac account) posts() string {
	return [...]string{"sends to any target", "sends to B", "sends to C", "receives"}[ac]
}

func (p *lender) offerAnswer(name string, ac account, n int) *move {
	call := creditCall(history.Credits, ac, n)
	return p.add(move{
		label: name, story: fmt.Sprintf("%s asks how many %s it may post, and is told %d.", call.Endpoint, ac.posts(), n),
		call: call,
		note: func(l *log) {
			l.complain(p.strict && n < l.promised(ac), contract.CreditReturn)
			l.raise(ac, n)
		},
	})
}

func (p *lender) offerWait(ac account) {
	waiting := uint8(ac) + 1
	p.add(move{
		label: label("waiting", ac), story: fmt.Sprintf("A thread waits for a credit for %s.", ac.posts()),
		when: func(s *state) bool { return s.notes[noteWaiter] == 0 },
		note: func(l *log) { l.notes[noteWaiter] = waiting },
	})
	ends := func(result ofi.Errno) *move {
		call := creditCall(history.Wait, ac, 1)
		call.Result = result
		return p.add(move{
			label: label("wait", ac, result), story: fmt.Sprintf("The wait gives %v.", result), call: call,
			when: func(s *state) bool { return s.notes[noteWaiter] == waiting },
			note: func(l *log) {
				if l.notes[noteWaiter] = waitDone; result == ofi.OK {
					l.raise(ac, 1)
				} else {
					l.complain(p.strict && l.promised(ac) > 0, contract.Wake)
				}
			},
		})
	}
	hasRoom := func(l *log) bool { return p.safe(l, ac) > 0 }
	p.settle(ends(ofi.ErrTimeout), func(l *log) bool { return !hasRoom(l) })
	// The contract lets a wait end well at any time, but is fair to it only once it is due.
	p.settle(ends(ofi.OK), hasRoom)
	p.settle(ends(ofi.OK), hasRoom).and(func(s *state) bool { return p.queued || s.promised(ac) > 0 }).fair = serving
}

func (p *lender) rules() {
	for name, rule := range map[string]contract.Rule{
		"CreditPromise": contract.CreditPromise, "CreditReturn": contract.CreditReturn, "Wake": contract.Wake,
	} {
		p.invariants[name] = func(s *state) bool { return !s.broken.Has(rule) }
	}
	p.invariants["AgainEnds"] = func(s *state) bool { return s.longestRun() < 3 }
	p.invariants["NoOverrun"] = func(s *state) bool {
		return !p.queued || s.countSends((*sendLog).unanswered) <= p.depth*len(p.queues) && p.safe(&s.log, rx) >= 0
	}
	p.liveness["WaiterWakes"] = leadsTo{
		from: func(s *state) bool { return s.notes[noteWaiter] != 0 && s.notes[noteWaiter] <= uint8(rx) },
		to: func(s *state) bool {
			return s.notes[noteWaiter] == waitDone || int(s.sent) > p.receives ||
				s.someSend(func(m *sendLog) bool { return m.call().Peer == c })
		},
	}
}
