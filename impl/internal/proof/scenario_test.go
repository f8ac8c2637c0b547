package proof

import (
	"math"
	"slices"

	"github.com/ofispec/ofispec/impl/internal/engine"
	"github.com/ofispec/ofispec/ofi"
)

// script is what one process does.
type script = func(*process)

// scenario is a short script for each of two or three processes. A and C send to B, and B to A.
type scenario struct {
	name string
	// deep leaves it out of the ordinary tests.
	deep   bool
	typ    ofi.EndpointType
	txSize int
	// eagerArea gives links one. Without it, what is not inline is streamed or direct.
	eagerArea bool
	// tune, if set, changes the tuning that all scenarios start from.
	tune func(*engine.Tuning)
	// spins is how often a blocking call looks before it parks.
	spins int
	// alerts is how often each process may answer its bell between two calls, and not only when asleep or knocked.
	alerts int
	// single gives the endpoints no lock, so that an alert only leaves a flag for the next call.
	single bool
	// starves allows a call to time out once no process can move.
	starves bool

	// oneSided gives every endpoint every capability, and these counters.
	oneSided bool
	counters []ofi.CountKind

	// setUp runs first, in one order only.
	setUp   func(a, b *process)
	a, b, c script
	// afterwards runs last, in one order only.
	afterwards func(a, b *process)
	// nameOfC, if set, makes C the successor to a name. Its script opens its endpoint.
	nameOfC ofi.Addr
	// victims lists who is killed, one search for each. The default is no one, A and B.
	victims []string
	// shows lists outcomes that some run must have, lest the scenario miss its point.
	shows []string
}

// tuning starts every counter so close to its largest value that it overflows,
// and its ring wraps, in the scheduled part of a run.
func (sc *scenario) tuning() engine.Tuning {
	t := engine.DefaultTuning()
	t.InlineMax, t.CellSize, t.CellGroups = inline.size, 0, 1
	t.StreamSize, t.ChunkSize = 4, 4
	t.RelaySize, t.PieceSize = 16, 8
	t.Gates, t.Slots, t.Grace, t.CloseGrace, t.PageSize = 2, 2, 0, 0, 32
	t.Start, t.Spins = math.MaxUint64, sc.spins
	if sc.eagerArea {
		t.CellSize = 1
	}
	if sc.setUp != nil && sc.typ == ofi.Connectionless {
		t.Start-- // for the message that made the link
	}
	if sc.tune != nil {
		sc.tune(&t)
	}
	return t
}

func (sc *scenario) caps() ofi.Caps {
	if sc.oneSided {
		return ofi.CapRMA | ofi.CapAtomics | ofi.CapData | ofi.CapFence | ofi.CapRegionCounters
	}
	return 0
}

// inBothModes adds a twin of each scenario for the single mode. Only the named ones have a quick twin.
func inBothModes(scenarios []*scenario, quick ...string) []*scenario {
	for _, sc := range scenarios {
		if !sc.deep {
			twin := *sc
			twin.name, twin.single, twin.deep = "single-"+sc.name, true, !slices.Contains(quick, sc.name)
			scenarios = append(scenarios, &twin)
		}
	}
	return scenarios
}

// lends has B register a region of so many words, and direct or not.
func lends(words int, direct bool) script {
	return func(p *process) { p.register(p.memory(words, direct), false) }
}

func lendsCounted(p *process) { p.register(p.memory(1, true), true) }

// lendsBothWays registers one word three times. Region 2 finds the table full, and is relayed.
func lendsBothWays(p *process) {
	buf := p.memory(1, true)
	for range 3 {
		p.register(buf, false)
	}
}

// lendsNeighbours registers two words of one page.
func lendsNeighbours(p *process) {
	buf := p.memory(2, true)
	p.register(buf[:8], false)
	p.register(buf[8:], false)
}

// lending is a setUp in which B runs a script, and then the others get from region 0, so that they have links and gates.
func lending(s script) func(a, b *process) {
	return func(a, b *process) {
		if a.world.scenario.typ == ofi.Connected {
			connected(a, b)
		} else {
			linked(a, b)
		}
		s(b)
		for _, p := range a.world.processes {
			if p != b {
				then(gets, func(*process) { b.poll() }, polls(1))(p)
			}
		}
	}
}

// linked passes one message, so that the link from A to B is attached.
func linked(a, b *process) {
	a.send(inline, ofi.LevelDelivery)
	b.recv(8)
	b.awaitEntries()
	a.awaitEntries()
	b.receipts = nil
}

// linkedAndPassed also passes another message.
func linkedAndPassed(m message) func(a, b *process) {
	return func(a, b *process) {
		linked(a, b)
		a.send(m, ofi.LevelDelivery)
		b.recv(m.size)
		for range 3 { // for the pull, the body and the ack
			pollIfAlive(b, a)
		}
		hasNoPostLeft(a)
	}
}

func linkedToAll(b *process) {
	for _, p := range b.world.processes {
		if p != b {
			linked(p, b)
		}
	}
}

func linkedBothWays(a, b *process) {
	linked(a, b)
	linked(b, a)
}

func connected(a, b *process) {
	a.world.meanwhile = func() { b.accept() }
	a.connect()
}

func sends(m message, level ofi.Level) script {
	return func(p *process) { p.send(m, level); p.awaitEntries() }
}

func receives(sizes ...int) script {
	return func(p *process) {
		for _, size := range sizes {
			p.recv(size)
		}
		p.awaitEntries()
	}
}

func then(scripts ...script) script {
	return func(p *process) {
		for _, s := range scripts {
			s(p)
		}
	}
}

// sendsAsCreditsAllow sends quietly, and waits for a credit before each message but the first.
func sendsAsCreditsAllow(messages ...message) script {
	return func(p *process) {
		for i, m := range messages {
			if i > 0 {
				p.awaitCredit()
			}
			p.send(quiet(m), ofi.LevelInject)
		}
	}
}

func times(n int, s script) script {
	return then(slices.Repeat([]script{s}, n)...)
}

func polls(n int) script { return times(n, func(p *process) { p.poll() }) }

func losesPatience(p *process) { p.patience.ended = true }

func connects(next script) script {
	return func(p *process) {
		if p.connect() {
			next(p)
		}
	}
}

func accepts(next script) script {
	return func(p *process) {
		if p.accept() {
			next(p)
		}
	}
}

func posts(m message, level ofi.Level) script {
	return func(p *process) { p.send(m, level) }
}

func offersRoom(p *process) { p.recv(8) }

// expects posts a receive that a message just fits.
func expects(m message) script {
	return func(p *process) {
		b := p.newPost(m.size)
		b.tag = m.tag
		p.repost(b)
	}
}

// hasNoPostLeft asks for more than the oracle does, which lets a canceled send go on, and a poll find nothing.
func hasNoPostLeft(p *process) {
	if !p.world.someoneHasGone() && slices.ContainsFunc(p.posts, func(b *post) bool { return b.open }) {
		p.world.fail(hang, "a post of %s's has had every chance to end, and has not", p.label)
	}
}

func pollIfAlive(processes ...*process) {
	for _, p := range processes {
		if !p.killed {
			p.poll()
		}
	}
}

func keeps(p *process) { p.recv(8, ofi.PersistentMemory); p.awaitEntries() }

// succeeds takes over B's name once B is gone, and recovers what B left.
func succeeds(p *process) {
	if b := p.world.processes[1]; p.await(&b.home.ended) {
		p.recover(b)
		p.open()
		p.recv(8)
		p.poll()
	}
}
