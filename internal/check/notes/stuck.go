package notes

import (
	"cmp"
	"iter"

	"github.com/dustin/go-humanize"

	"github.com/ofispec/ofispec/internal/contract"
)

// stuckPosts says, at an idle, what each endpoint still waits for. Nothing but another call can end those posts.
func (w *Watcher) stuckPosts(s *contract.State) (notes []Note) {
	for e := range s.Endpoints() {
		if !e.Live() || len(notes) >= most {
			continue
		}
		// A multi-receive buffer stays posted for whatever may come, so nobody waits for it.
		if r, others := latest(s, s.Receives(e.Name), func(r *contract.Post) bool { return !r.Multi() }); r != nil {
			why, args := w.whyUnfilled(s, r)
			notes = append(notes, waits(s, r, others, why, args))
		}
		if m, others := latest(s, s.Outbox(e.Name), (*contract.Post).AwaitsEntry); m != nil {
			why, args := whyUnended(s, m)
			notes = append(notes, waits(s, m, others, why, args))
		}
	}
	return notes
}

// latest returns the post that a blocked caller is likeliest to be waiting for, and how many more there are.
func latest(s *contract.State, posts iter.Seq[contract.Handle], wanted func(*contract.Post) bool) (last *contract.Post, others int) {
	for h := range posts {
		if p := s.Post(h); wanted(p) && !p.Is(contract.Forgiven) {
			last, others = p, others+1
		}
	}
	return last, others - 1
}

func waits(s *contract.State, p *contract.Post, others int, why string, args []any) Note {
	story := "%v waits for the entry of %v"
	if others > 0 {
		story += ", and of " + humanize.Comma(int64(others)) + " before it"
	}
	return tell(s.Names, Stuck, story+". "+why, append([]any{p.From(), p}, args...)...)
}

const (
	blocked   = "behind %v, which nothing receives. Such a message may block its sender's later ones."
	undefined = "An address at either end was removed, or it lacked an address or a reservation, so it need never end."
	broken    = "Its connection has broken, and a provider need not end the posts of such a one."
)

func (w *Watcher) whyUnfilled(s *contract.State, r *contract.Post) (string, []any) {
	e := s.Endpoint(r.At)
	var unwanted *contract.Post
	for h := range s.Waiting(e.Name) {
		switch m := s.Post(h); {
		case !m.Call.Fits(r.Call):
			unwanted = cmp.Or(unwanted, m)
		case m.Is(contract.Forgiven):
			return "It fits %v, which a finding speaks of.", []any{m}
		case s.Blocker(m) != 0:
			return "It fits %v, but that is " + blocked, []any{m, s.Post(s.Blocker(m))}
		}
	}
	if m, _ := latest(s, s.Inbox(e.Name), func(m *contract.Post) bool { return m.Is(contract.Reserved) && m.Call.Fits(r.Call) }); m != nil {
		return "It fits %v, but a peek has reserved that, and no reserved receive or discard has followed.", []any{m}
	}
	for _, send := range w.lost[e.Name] {
		switch from := s.Endpoint(send.Endpoint); {
		case !send.Fits(r.Call):
		case w.closes[from.Name] != nil:
			return "It fits %v, which %v's %v dropped.", []any{send, from, w.closes[from.Name]}
		case from.Gone():
			return "It fits %v, which was lost when %v died.", []any{send, from}
		default:
			return "It fits %v, which a removed address, a denial or a broken connection has lost.", []any{send}
		}
	}
	switch from := s.Endpoint(r.Call.Peer); {
	case r.Is(contract.Undefined):
		return undefined, nil
	case e.Disabled():
		return disabled, nil
	case !s.OwesEntries(e):
		return broken, nil
	case from.Gone():
		return "It takes messages only from %v, which has gone.", []any{from}
	case unwanted != nil:
		return "No message that fits it is waiting. %v has sent %v, but the receive's filter does not take that.", []any{unwanted.From(), unwanted}
	}
	return "No message that fits it is waiting.", nil
}

func whyUnended(s *contract.State, m *contract.Post) (string, []any) {
	switch {
	case m.Is(contract.Undefined):
		return undefined, nil
	case s.Endpoint(m.From()).Disabled() || s.Endpoint(m.At).Disabled():
		return disabled, nil
	case !s.OwesEntries(s.Endpoint(m.From())):
		return broken, nil
	case m.Is(contract.Harmed):
		return "Another transfer between the two endpoints was denied, and that may cost it its entry.", nil
	case s.Endpoint(m.At).Gone():
		return "%v is gone.", []any{m.At}
	case m.OneSided() && s.Blocker(m) != 0:
		return "It is " + blocked, []any{s.Post(s.Blocker(m))}
	case (m.Stage == contract.Seen || m.OneSided()) && s.AckBlocker(m) != 0:
		return "Its answer is " + blocked, []any{s.Post(s.AckBlocker(m))}
	case m.Is(contract.Reserved):
		return "%v has reserved it, and has neither received nor discarded it.", []any{m.At}
	case m.Stage == contract.Seen:
		return "%v has not committed it.", []any{m.At}
	case s.OldestReceive(m, 0, 0) != 0 && s.Blocker(m) != 0:
		return "It is " + blocked, []any{s.Post(s.Blocker(m))}
	}
	return "%v has no receive for it, and a provider may hold a send back, at any level, until there is one.", []any{m.At}
}
