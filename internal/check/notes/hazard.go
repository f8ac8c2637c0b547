package notes

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// A hazard is something that a provider did, that its man pages allow, and that few applications could bear.

// The hazards.
const (
	ErrorFirst          Kind = "error-first"
	UnownedError        Kind = "unowned-error"
	AckBehind           Kind = "ack-behind"
	LostAfterTruncation Kind = "lost-after-truncation"
	SilentPeer          Kind = "silent-peer"
)

// ManPage names the page and section that allow a hazard. It is "" for other kinds.
func (k Kind) ManPage() string {
	switch k {
	case ErrorFirst:
		return "fi_cq(3), fi_cq_readerr"
	case UnownedError:
		return "fi_cq(3), COMPLETION FIELDS"
	case AckBehind, LostAfterTruncation, SilentPeer:
		return "fi_domain(3), Resource Management"
	}
	return ""
}

const disabled = "Before libfabric 2.1, a message that is too long may disable the endpoints at both ends."

func (w *Watcher) hazard(s *contract.State, kind Kind, story string, args ...any) {
	if len(w.hazards) < most {
		w.hazards = append(w.hazards, tell(s.Names, kind, story, args...))
	}
}

// entry notes the hazard of an error entry, if it has one.
func (w *Watcher) entry(s *contract.State, a *calls.Action, about contract.Subject) {
	e, m, r := s.Endpoint(a.Endpoint), s.Post(about.Message), s.Post(about.Receive)
	switch {
	case a.Err == ofi.OK || !e.Live():
	case s.Unowned(a, about):
		if !hasOwner(s, a) {
			w.hazard(s, UnownedError, "%v's %v gave the error %v with no context, for no post. An error may belong to none.", e, a, a.Err)
		}
	case calls.Transmits(a.Kind) && m.Call != nil && !m.Is(contract.Truncated|contract.Canceled|contract.Undefined) &&
		!s.Endpoint(m.At).Gone() && (e.Disabled() || s.Endpoint(m.At).Disabled()),
		a.Kind == ofi.EntryRecv && !a.Delivers() && !r.Is(contract.Canceled|contract.Undefined) && e.Disabled():
		w.hazard(s, LostAfterTruncation, "%v's %v gave the error %v for %v. "+disabled, e, a, a.Err, s.Post(max(about.Receive, about.Message)))
	case r.Call != nil && r.Multi() && a.Releases() && s.OwesEntries(e) && !e.Leaky():
		for h := range s.Held(about.Receive) {
			if h != about.Message {
				w.hazard(s, ErrorFirst, "%v's %v released %v with an error, while the entry of %v in it was unread. "+
					"Errors may overtake other entries: read those before you post the buffer again.", e, a, r, s.Post(h))
				return
			}
		}
	}
}

// hasOwner reports whether some post could own an entry, though the run that was found gives it to none.
func hasOwner(s *contract.State, a *calls.Action) bool {
	for about := range s.Subjects(a) {
		if !s.Unowned(a, about) {
			return true
		}
	}
	return false
}

type told struct {
	at   calls.Name
	kind Kind
}

// withheldEntries notes, once for each endpoint and kind, the entries that an idle would be owed but for a hazard.
func (w *Watcher) withheldEntries(s *contract.State, idle *calls.Action) {
	if w.told == nil {
		w.told = map[told]bool{}
	}
	tellOnce := func(p *contract.Post, kind Kind, why string, args ...any) {
		if !w.told[told{p.From(), kind}] {
			w.told[told{p.From(), kind}] = true
			w.hazard(s, kind, "at %v, %v has no entry for %v"+why, append([]any{idle, p.From(), p}, args...)...)
		}
	}
	for e := range s.Endpoints() {
		for h := range s.Outbox(e.Name) {
			switch m, to := s.Post(h), s.Endpoint(s.Post(h).At); {
			case !m.AwaitsEntry() || m.Is(contract.Forgiven|contract.Undefined) || e.Peer != calls.Nobody && !s.OwesEntries(e):
			case to.Gone() && s.GoneIsSilent:
				tellOnce(m, SilentPeer, ", though %v is gone. Before libfabric 2.1, such a send need never end.", to)
			case m.Stage == contract.Seen && s.AckBlocker(m) != 0:
				tellOnce(m, AckBehind, ", which %v has seen. Its answer may wait behind %v, which nothing receives.", to, s.Post(s.AckBlocker(m)))
			case (m.Stage == contract.Seen || m.Is(contract.Lost)) && (e.Disabled() || to.Disabled()):
				tellOnce(m, LostAfterTruncation, ". "+disabled)
			}
		}
		for h := range s.Inbox(e.Name) {
			m := s.Post(h)
			if r := max(m.Holder, s.Overdue(m)); r != 0 && e.Disabled() {
				tellOnce(s.Post(r), LostAfterTruncation, ", though %v fits it. "+disabled, m)
			}
		}
	}
}
