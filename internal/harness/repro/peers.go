package repro

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
)

// Changes to an address table, reservations, and their checks.

// An insertion puts a removed peer back in a table.
type insertion struct {
	at, peer *endpoint
	// index is the lowest that is free.
	index, time int
}

func (i insertion) variable() string { return fmt.Sprintf("%s_at_%s", i.peer.Name, i.at.Name) }

// addressOf returns the peer's address in the endpoint's table at this point of the script, as C and as the index that it should be.
func (s *script) addressOf(e, peer *endpoint) (string, int) {
	for _, i := range slices.Backward(s.insertions) {
		if i.at == e && i.peer == peer {
			return i.variable(), i.index
		}
	}
	return peer.Name, slices.Index(s.Endpoints, peer)
}

// changeTable passes over an insert of a peer that is there: a program starts with all.
func (s *script) changeTable(op history.Op, e, peer *endpoint) {
	if op == history.Remove {
		address, index := s.addressOf(e, peer)
		s.add("CALL(%s, fi_av_remove(av[%[1]s], &(fi_addr_t){%s}, 1, 0));", e.Name, address)
		s.removed, e.free = append(s.removed, peer), append(e.free, index)
	} else if slices.Sort(e.free); len(e.free) > 0 {
		i := insertion{at: e, peer: peer, index: e.free[0]}
		s.declare("fi_addr_t " + i.variable())
		i.time = s.add("CALL(%s, fi_av_insert(av[%[1]s], name[%s], 1, &%s, 0, NULL));", e.Name, peer.Name, i.variable())
		s.insertions, e.free = append(s.insertions, i), e.free[1:]
	}
}

func indexIsLowest(s *script) {
	for _, i := range s.insertions {
		s.failAfter(i.time, is("TRY(%s, %s) != %d", i.at.Name, i.variable(), i.index), fmt.Sprintf("index %%zd, though %d is free", i.index), "ret")
	}
}

// takesAway reports whether the post reserves or discards a message.
func takesAway(o *op) bool { return o.Reserve || o.Discard }

// claim adds the receive or the discard of a reserved message. Its context is the peek's, and its filter too.
func (s *script) claim(call history.Call) error {
	peeks := s.posts(func(o *op) bool { return o.Reserve && o.Endpoint == call.Endpoint && o.Context == call.Context })
	if len(peeks) == 0 {
		return fmt.Errorf("line %d has no reservation", call.Line)
	}
	peek := peeks[len(peeks)-1]
	s.add("%s", guard(failed(peek), `VERDICT(0, "nothing to judge: `+peek.name+` found nothing");`))
	if call.Op == history.Discard {
		call.Op, call.Reserved, call.Discard = history.Peek, true, true
	}
	call.Peer, call.Tag, call.Ignore = peek.Peer, peek.Tag, peek.Ignore
	s.post(call).claims = peek
	return nil
}

// reservationHolds judges a peek that can only have found the oldest message of one sender.
func reservationHolds(s *script) {
	for _, peek := range s.posts(func(o *op) bool { return takesAway(o) && o.claims == nil }) {
		messages := s.messagesFor(peek)
		if len(messages) == 0 || !s.unwanted(messages[0], peek) || s.has(func(o *op) bool {
			return takesAway(o) && o.posted < peek.posted || fits(o, peek) && (o.at != messages[0].at || !undisturbed(o) || doubtful(o))
		}) {
			continue
		}
		m := messages[0]
		for _, r := range s.posts(func(o *op) bool { return fits(m, o) && o.posted > peek.posted }) {
			switch {
			case r.claims == peek && isRecv(r):
				s.failAtIdle(all(open(r), s.untruncated(nil)), r.name+" never gets the message that "+peek.name+" claimed")
				s.failAtIdle(all(known(marked(r, m)), succeeded(r), not(s.took(r, m))), r.name+" got another message than "+peek.name+" claimed")
			case isRecv(r):
				s.failAtIdle(all(succeeded(peek), s.took(r, m)), fmt.Sprintf("%s got %s, which %s had taken", r.name, m.name, peek.name))
			case r.claims == nil && !slices.ContainsFunc(messages[1:], func(o *op) bool { return o.Len == m.Len }):
				s.failAtCompletion(all(about(r), success, succeeded(peek), is("c.len == %s", m.length()), known(m.Len > 0)),
					fmt.Sprintf("%s found %s, which %s had taken", r.name, m.name, peek.name))
			}
		}
	}
}
