package translate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/ofispec/ofispec/internal/record/hook"
)

// spelling returns what two spellings of one address have in common.
func spelling(address []byte) string {
	const inet, inetSize, inetUsed = 2, 16, 8
	if len(address) == inetSize && binary.LittleEndian.Uint16(address) == inet {
		return string(address[:inetUsed])
	}
	// shm gives its name with a prefix or without.
	if text, _, _ := bytes.Cut(address, []byte{0}); bytes.HasPrefix(text, []byte("fi_")) && bytes.Contains(text, []byte("://")) {
		_, address, _ = bytes.Cut(text, []byte("://"))
	}
	return string(bytes.TrimRight(address, "\x00"))
}

// resolve finds the endpoint behind each inserted address, and the other end of each connection.
func (w *world) resolve() {
	type route struct{ from, to string }
	book := map[route][]*endpoint{}
	for _, e := range w.endpoints {
		if at := (route{from: e.address, to: e.peerAddress}); e.address != "" && e.connected() == (at.to != "") {
			book[at] = append(book[at], e)
		}
	}
	for _, p := range w.processes {
		for _, v := range p.vectors {
			for _, s := range v.inserted {
				s.peer = p.choose(book[route{from: spelling(s.insert.Bytes)}], s.insert.Start)
			}
		}
		for _, e := range p.endpoints {
			if e.accept == nil || e.peerAddress == "" {
				continue
			}
			if peer := p.choose(book[route{from: e.peerAddress, to: e.address}], e.open.Start); peer != nil && peer != e && peer.peer == nil {
				e.peer, peer.peer = peer, e
			}
		}
		p.settleLoans(w.unsure)
	}
}

// choose says which of the endpoints with one address a process meant at a time, or nil if that cannot be told.
// A loopback address recurs on other hosts, and a port is used again after its close.
func (p *process) choose(bearers []*endpoint, at int64) *endpoint {
	if len(bearers) > 1 {
		bearers = slices.DeleteFunc(slices.Clone(bearers), func(e *endpoint) bool { return e.process.Host != p.Host })
	}
	if len(bearers) == 1 {
		return bearers[0]
	}
	if len(bearers) == 0 || slices.ContainsFunc(bearers, func(e *endpoint) bool { return e.process.Clock != p.Clock }) {
		return nil
	}
	slices.SortStableFunc(bearers, func(a, b *endpoint) int { return cmp.Compare(a.open.Start, b.open.Start) })
	// The last that had opened, unless it had also closed: a client may name a well-known port before its server is up.
	next := slices.IndexFunc(bearers, func(e *endpoint) bool { return e.open.Start > at })
	if next < 0 {
		return bearers[len(bearers)-1]
	} else if next == 0 || bearers[next-1].close != nil && bearers[next-1].close.Start < at {
		return bearers[next]
	}
	return bearers[next-1]
}

func (p *process) settleLoans(unsure map[parcel]bool) {
	for l := range p.lent {
		for _, to := range l.from.targets(l.addr) {
			unsure[parcel{to, l.length}] = true
		}
	}
	p.lent = nil
}

// findMissingRanks holds the logs against the size of the job.
func (w *world) findMissingRanks() {
	size, present := 0, map[int]int{}
	w.Jobs = 1
	for _, p := range w.processes {
		if p.Rank >= 0 {
			present[p.Rank]++
			size, w.Jobs = max(size, p.Ranks, p.Rank+1), max(w.Jobs, present[p.Rank])
		}
	}
	if missing := size - len(present); missing > 0 {
		first := 0
		for present[first] > 0 {
			first++
		}
		w.gap("there is no log of %d of the job's %d ranks, the first being rank %d", missing, size, first)
	}
}

// decideScope says of each endpoint whether what it receives can be judged.
func (w *world) decideScope() {
	if len(w.Gaps) > 0 {
		w.deaf = unrecorded // a process with no log may have sent to anyone
	}
	for _, p := range w.processes {
		if p.Stopped != 0 {
			w.gap("the recording of %s stopped early: %v", p.name, p.Failure)
		}
		for _, object := range slices.Sorted(maps.Keys(p.vectors)) {
			if !p.vectors[object].resolved() {
				w.gap("%s inserted the address of a peer that is not on record", p.name)
			}
		}
	}
	for _, e := range w.endpoints {
		if e.connected() && e.peer == nil && e.peerAddress != "" {
			w.gap("%s is connected to a peer that is not on record", e.name)
		}
		e.deafen(cmp.Or(w.deaf, w.beyondContract(e)))
	}
	for _, e := range w.endpoints {
		if e.peer != nil {
			e.deafen(e.peer.deaf) // a truncation on either side may break the connection
		}
		if e.deaf != "" && e.rx != nil {
			e.rx.deaf = true
		}
	}
}

func (w *world) beyondContract(e *endpoint) reason {
	switch o := e.open; {
	case e.unreliable():
		return unreliable
	case o.PrefixSize > 0 || o.Mode.Has(modeBufferedRecv) || o.Caps.Has(capVariableMsg) && o.FabricVersion>>16 == 1:
		return otherBuffers
	case e.rx == nil:
		return quietReceives
	case e.postsMulti && !e.minimum.latest.Present:
		return unsureMinimum
	case w.notices && (o.Mode.Has(modeRxCQData) || e.format() == hook.FormatContext):
		return mixedNotices
	case e.connected() && e.peer == nil && e.peerAddress != "", e.vector != nil && !e.vector.resolved():
		return unrecorded
	case e.connected() && (e.peer == nil || e.sendsEarly()):
		return unconnected
	}
	return ""
}

// sendsEarly reports whether it sent before its peer accepted, which some providers allow and a history cannot hold.
func (e *endpoint) sendsEarly() bool {
	return e.firstSend != 0 && e.peer.accept != nil && e.peer.process.Clock == e.process.Clock && e.firstSend < e.peer.accept.Start
}

func (v *vector) resolved() bool {
	return !slices.ContainsFunc(v.inserted, func(s *slot) bool { return s.peer == nil })
}
