package replay

import (
	"errors"

	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
)

// checkpoint is a verifier that held nothing back, as it was.
type checkpoint struct {
	state  *contract.State
	latest int64
	count  int
}

// CaughtUp reports whether every move so far has been replayed.
func (r *Replay) CaughtUp() bool { return r.Wait() == nil && len(r.held) == 0 }

// Size returns how many rows the state holds, once nothing runs in the background.
func (r *Replay) Size() int { return r.state.Size() }

// Try takes ops with no hidden steps but the obvious. [Replay.Wait] tells whether that will do.
// It must have caught up, and must be rewound before it takes moves again.
func (r *Replay) Try(ops []*infer.Op) {
	r.background(func() error {
		now := checkpoint{r.state.Clone(false), r.latest, r.count}
		if r.before, r.last = r.last, now; r.before.state == nil {
			r.before = now
		}
		var move plan.Move
		for _, o := range ops {
			if !plan.Obvious(&move, o, &r.state.Profile) {
				return errors.New("it is not obvious")
			}
			if h := r.handle(o.Lands); h != 0 && r.state.MayLand(r.state.Post(h)) {
				move.Steps = append(move.Steps, plan.Step{Kind: contract.Land, Message: o.Lands})
			}
			if err := r.verify(&move); err != nil {
				return err
			}
		}
		return nil
	})
}

// Rewind takes back the ops of the last two tries, and returns an undoable copy of the state before them.
func (r *Replay) Rewind(tries ...[]*infer.Op) *contract.State {
	<-r.busy
	r.busy <- nil
	r.state, r.latest, r.count = r.before.state, r.before.latest, r.before.count
	r.before, r.last = checkpoint{}, checkpoint{}
	for _, ops := range tries {
		for _, o := range ops {
			o.Verified = false
		}
	}
	return r.state.Clone(true)
}
