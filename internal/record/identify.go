package record

import (
	"cmp"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// identify numbers the sends, and names the message of an entry, a commit or a
// recovery wherever only one send can be meant.
func (r *recording) identify() {
	s := r.numberSends()
	var uses []*record
	for _, rec := range r.records {
		if op := rec.Call.Op; op == calls.Read || op == calls.Commit || op == calls.Recover {
			uses = append(uses, rec)
		}
	}
	// A read knows its messages by its end, and a commit needs its own at its start.
	moment := func(c *calls.Call) int64 {
		if c.Op == calls.Commit {
			return c.Start
		}
		return c.End
	}
	slices.SortStableFunc(uses, func(a, b *record) int { return cmp.Compare(moment(a.Call), moment(b.Call)) })

	type receiptAt struct {
		endpoint ofi.Addr
		receipt  ofi.Receipt
	}
	receipts := map[receiptAt]calls.MsgID{}
	blindCommits := map[ofi.Addr]bool{}
	dropped := map[*record]bool{}
	for _, rec := range uses {
		switch c := rec.Call; c.Op {
		case calls.Read:
			for i, saw := range rec.Sightings {
				s.name(c, &c.Entries[i], saw)
				if saw.Receipt != 0 {
					receipts[receiptAt{c.Endpoint, saw.Receipt}] = c.Entries[i].Msg
				}
			}
		case calls.Commit:
			if c.Msg = receipts[receiptAt{c.Endpoint, rec.Receipt}]; c.Msg == 0 {
				dropped[rec] = true
				blindCommits[c.Endpoint] = blindCommits[c.Endpoint] || !c.Refused()
			}
		default:
			dropped[rec] = !s.nameRecovered(c, rec.Sightings)
		}
	}
	r.records = slices.DeleteFunc(r.records, func(rec *record) bool { return dropped[rec] })
	r.excuseBlindCommits(blindCommits, s.received)
}

// excuseBlindCommits weakens the sends that an unnamed commit may have been
// for, which would otherwise seem to succeed with no commit. A weakened send
// looks overdue while it waits, so an idle during that time goes too.
func (r *recording) excuseBlindCommits(blind map[ofi.Addr]bool, received map[calls.MsgID]bool) {
	var waitingUntil int64
	r.records = slices.DeleteFunc(r.records, func(rec *record) bool {
		c := rec.Call
		if c.Level == ofi.LevelCommit && c.Msg != 0 && !received[c.Msg] && blind[r.target(c)] {
			c.Level, c.Note = ofi.LevelPersistent, "posted at level commit, but the recorder could not tell which commit was its own"
			waitingUntil = max(waitingUntil, cmp.Or(r.handedBack[rec].At, calls.MaxTime))
		}
		return c.Op == calls.Idle && c.Start <= waitingUntil
	})
}

func (r *recording) target(send *calls.Call) ofi.Addr {
	switch connect := r.connects[send.Endpoint]; {
	case connect == nil:
		return send.Peer
	case connect.Endpoint == send.Endpoint:
		return connect.Peer
	default:
		return connect.Endpoint
	}
}

// content is what a message looks like on arrival.
type content struct {
	to  ofi.Addr
	len int
	sum uint32
	// anyBytes stands in for sum where the send buffer changed while posted, or may have.
	anyBytes bool
}

// sends finds the sends that can explain a message.
type sends struct {
	// unreceived lists, for each sender and oldest first, those that no entry has been given yet.
	unreceived map[content]map[ofi.Addr][]*calls.Call
	posted     map[content][]*calls.Call
	received   map[calls.MsgID]bool
	// changed and doubtful are the endpoints that were sent a changed buffer, or an unchecked one.
	changed, doubtful map[ofi.Addr]bool
}

func (r *recording) numberSends() *sends {
	s := &sends{
		unreceived: map[content]map[ofi.Addr][]*calls.Call{}, posted: map[content][]*calls.Call{}, received: map[calls.MsgID]bool{},
		changed: map[ofi.Addr]bool{}, doubtful: map[ofi.Addr]bool{},
	}
	var last calls.MsgID
	for _, rec := range r.records {
		c := rec.Call
		if c.Op != calls.Send || c.Refused() {
			continue
		}
		last++
		c.Msg = last
		key := content{to: r.target(c), len: c.Len, sum: rec.Sum}
		s.posted[key] = append(s.posted[key], c)
		if found := r.handedBack[rec].Kind; !c.Inject && found != sendIntact {
			key.sum, key.anyBytes = 0, true
			s.doubtful[key.to] = true
			s.changed[key.to] = s.changed[key.to] || found == sendChanged
		}
		if s.unreceived[key] == nil {
			s.unreceived[key] = map[ofi.Addr][]*calls.Call{}
		}
		s.unreceived[key][c.Endpoint] = append(s.unreceived[key][c.Endpoint], c)
	}
	return s
}

// name works by elimination. With a correct provider the true send is always
// among the candidates, so a lone candidate is the true send.
func (s *sends) name(read *calls.Call, entry *calls.Entry, saw sighting) {
	if !saw.Looked {
		return
	}
	exact := content{to: read.Endpoint, len: saw.Len, sum: saw.Sum}
	var candidates int
	var senders map[ofi.Addr][]*calls.Call
	var send *calls.Call
	for _, key := range []content{exact, {to: read.Endpoint, len: saw.Len, anyBytes: true}} {
		for sender, queue := range s.unreceived[key] {
			for _, c := range queue[:min(2, len(queue))] {
				if c.Start <= read.End && (entry.Source == "" || entry.Source == sender) {
					candidates++
					senders, send = s.unreceived[key], c
				}
			}
		}
	}
	switch alike := s.posted[exact]; {
	case candidates == 1:
		senders[send.Endpoint] = senders[send.Endpoint][1:]
		entry.Msg, s.received[send.Msg] = send.Msg, true
	case candidates > 1:
	case len(alike) == 0:
		entry.Corrupt = true
	case len(alike) == 1: // received twice, too early, or from the wrong source
		entry.Msg = alike[0].Msg
	}
}

// nameRecovered says whether the list that it gives the call is certain.
func (s *sends) nameRecovered(c *calls.Call, found []sighting) bool {
	for _, saw := range found {
		switch alike := s.posted[content{to: c.Endpoint, len: saw.Len, sum: saw.Sum}]; {
		case len(alike) == 1:
			c.Recovered = append(c.Recovered, alike[0].Msg)
		case len(alike) > 1 || s.doubtful[c.Endpoint]:
			return false
		}
	}
	return !s.changed[c.Endpoint]
}
