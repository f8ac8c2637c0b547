package plan

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// Plain reports whether an op is one of ordinary traffic: it has no slices, and rules out no hidden step.
func Plain(o *infer.Op) bool {
	switch o.Op {
	case calls.Send, calls.Put, calls.Get, calls.Atomic, calls.Recv, calls.Read, calls.Peek, calls.Credits, calls.Wait, calls.Commit, calls.Events:
		return !o.Is(calls.Unreturned) && o.Err == ofi.OK && !o.Is(calls.Multi|calls.HasOffset|calls.Reserved) && !o.Takes() && !o.Releases() &&
			(o.Op == calls.Read || !o.Is(calls.Answered))
	}
	return o.Op.OnMemory() && !o.Is(calls.Unreturned)
}

// Obvious sets m to the move that inference suggests for a plain op, with no look at any state. It reports whether there is one.
func Obvious(m *Move, o *infer.Op, profile *contract.Profile) bool {
	*m = Move{Op: o, Steps: m.Steps[:0]}
	for entry := o.FirstClaim; entry != nil; entry = entry.NextClaim {
		m.Steps = append(m.Steps, Step{Kind: contract.Claim, Message: entry.Partner, Receive: entry.Post})
	}
	switch {
	case !o.IsEntry():
		return Plain(o)
	case o.IsNotice():
		m.Message, m.Steps = o.Partner, append(m.Steps, Step{Kind: contract.Land, Message: o.Partner})
		return o.Partner != nil && o.Post == nil && Plain(o)
	case o.Post == nil || o.Delivers() && o.Partner == nil:
		return false
	case calls.Transmits(o.Kind):
		stage := min(o.Post.Need(profile), contract.Placed)
		m.Message, m.Steps = o.Post, append(m.Steps, Step{Kind: (stage - 1).Rise(), Message: o.Post})
	case o.Delivers():
		m.Message, m.Receive, m.Steps = o.Partner, o.Post, append(m.Steps, Step{Kind: contract.Place, Message: o.Partner})
	}
	return Plain(o)
}
