package onesided

import (
	"iter"
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Which region a transfer may touch, and so whether it may land or be denied.

// permission returns what r says to a part of t, or said while it was open.
func (s *State) permission(r *Region, t *Transfer, p *part) contract.Permission {
	if r.cached {
		return contract.EitherWay
	}
	return s.Core.Permits(r.Call, t.Call, calls.Part{Remote: p.Remote, Len: p.Len()})
}

// admits reports whether a part of t may touch its bytes in r, which has its key.
func (s *State) admits(r *Region, t *Transfer, p *part) bool {
	if !r.Open() && (s.Core.DeregisterStops || r.closedAt < t.serial && !r.cached) {
		return false
	}
	overruns := t.Call.Op == calls.Put && r.Call.OneSided.Access&ofi.RemoteWrite != 0 && r.inside(p).Len() > 0
	return s.permission(r, t, p) != contract.Barred || overruns && !s.Core.ExactAccess
}

// reach yields the regions that a part of t may touch. Once it has touched one, it keeps to that.
func (s *State) reach(t *Transfer, p *part) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for h := range s.withKey(s.Core.Domain(t.To), p.Key) {
			if (p.region == 0 || p.region == h) && s.admits(s.Region(h), t, p) && !yield(h) {
				return
			}
		}
	}
}

// server returns a region that may serve the whole of a part of t, the newest if there are several, or zero.
func (s *State) server(t *Transfer, p *part) (server Handle) {
	for h := range s.reach(t, p) {
		if s.permission(s.Region(h), t, p) != contract.Barred {
			server = h
		}
	}
	return server
}

// Unserved reports whether some part of a put, get or atomic needs a region, and has none that may serve it.
func (s *State) Unserved(t *Transfer) bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return s.needsRegion(&p) && s.server(t, &p) == 0 })
}

func (s *State) needsRegion(p *part) bool {
	return s.Core.PermitsWithout(calls.Part{Len: p.Len()}) == contract.Barred
}

// mayDeny reports whether some part of t has no sure right to its region. One that was let in cannot be put out while that is open.
func (s *State) mayDeny(t *Transfer) bool {
	return slices.ContainsFunc(t.parts, func(p part) bool {
		r := s.Region(s.server(t, &p))
		return r.Call == nil || !r.Open() || p.region == 0 && s.permission(r, t, &p) != contract.Granted
	})
}

// deny stops the bytes of a transfer, but for those of a put that no more than overruns a region, or had begun in one.
func (s *State) deny(t *Transfer) {
	for i := range t.parts {
		p, goesOn := &t.parts[i], false
		for h := range s.reach(t, p) {
			goesOn = goesOn || p.region != 0 || s.Region(h).Open() && t.Call.Op == calls.Put && p.Len() > 0
		}
		if !goesOn || s.Core.ExactAccess {
			t.open = t.open.without(p.Span)
		}
	}
	t.phase = denied
}

func (s *State) mayLand(t *Transfer) bool {
	return len(t.todo) == 0 && !slices.ContainsFunc(t.parts, func(p part) bool {
		return p.region == 0 && s.needsRegion(&p) && s.server(t, &p) == 0
	})
}

func (s *State) land(t *Transfer) {
	for i := range t.parts {
		if p := &t.parts[i]; p.region == 0 {
			t.editPart(i).region = s.server(t, p)
		}
	}
	t.phase, t.open = landed, nil
	s.endRefusals(t)
}
