package engine

import (
	"runtime/debug"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/ofi"
)

// Progress polls only the hot peers. The others are parked, and ring the bell
// when they write, so silent peers cost nothing.

func (e *Endpoint) progress() { e.progressAndPark(false) }

// progressAndPark polls each hot peer. If sleepy, it parks all that have nothing new.
func (e *Endpoint) progressAndPark(sleepy bool) {
	for finished := false; !finished; {
		finished = e.tryProgress(sleepy)
	}
}

// tryProgress reports false if a fault cut it short.
func (e *Endpoint) tryProgress(sleepy bool) (finished bool) {
	defer e.catchFault(debug.SetPanicOnFault(true))
	if e.knock.Load() != e.knockSeen {
		e.takeNotices()
	}
	for i := 0; i < len(e.hot); {
		p := e.hot[i]
		if p.parked {
			p.unpark()
		}
		if e.poll(p) || !e.tryPark(p, sleepy) {
			i++
			continue
		}
		last := len(e.hot) - 1
		p.hot, e.hot[i], e.hot[last] = false, e.hot[last], nil
		e.hot = e.hot[:last]
	}
	// After the parking, so that an initiator which counts any later will ring.
	for _, c := range e.watched {
		c.gather()
	}
	return true
}

// tryPark reports whether a peer that had nothing new need be polled no more.
func (e *Endpoint) tryPark(p *peer, sleepy bool) bool {
	reading := p.in != nil && !p.in.ended
	expecting := p.out != nil && e.expects(p.out)
	if !reading && !expecting {
		return true
	}
	p.vainPolls++
	if !sleepy && (len(e.hot) <= e.settings.MaxHot || p.vainPolls < e.settings.ParkAfter) {
		return false
	}
	p.parked = true
	if reading {
		p.in.Park()
	}
	if expecting {
		p.out.Park()
	}
	return !e.poll(p)
}

// poll looks once at a peer's links, and reports whether anything moved.
func (e *Endpoint) poll(p *peer) bool {
	before, gone := e.moves, p.gone
	var err error
	if p.in != nil {
		err = e.pollIn(p.in, gone)
	}
	if out := p.out; err == nil && out != nil && (gone || p.attention || e.expects(out)) {
		p.attention = false
		err = e.pollOut(out, gone)
	}
	switch {
	case err != nil:
		e.fail(p, err)
	case gone:
		e.part(p)
	}
	if e.moves == before {
		return false
	}
	p.vainPolls = 0
	return true
}

func (e *Endpoint) heat(p *peer) {
	if !p.hot && (e.cfg.Type == ofi.Connectionless || p == e.partner) {
		p.hot, p.vainPolls = true, 0
		e.hot = append(e.hot, p)
	}
}

// attend has the next progress look at both of a peer's links, even if nothing is expected.
func (e *Endpoint) attend(p *peer) {
	p.attention = true
	e.heat(p)
}

func (e *Endpoint) heatAll() {
	for _, p := range e.allPeers() {
		e.attend(p)
	}
}

func (e *Endpoint) takeNotices() {
	e.guarded(func() { e.knockSeen = e.knock.Load() })
	e.notices = e.home.Notices(e.notices[:0])
	for _, n := range e.notices {
		p := e.peers[n.From]
		switch {
		case n.Kind == host.Offered:
			e.takeLinks()
		case n.Kind == host.Overflow:
			e.takeLinks()
			e.heatAll()
		case p == nil:
		case n.Kind == host.Wrote:
			e.attend(p)
		case n.Kind == host.Refused:
			e.lose(p)
		case n.Kind == host.Died:
			e.bury(p)
		}
	}
}
