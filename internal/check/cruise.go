package check

import (
	"slices"

	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/check/plan"
)

// In a long stretch of plain traffic, what was inferred is the witness as it
// stands. The walk then puts its planner aside and has the replay take the
// schedule directly, until an op is refused. Then it plans again from a little before.

// cruise is the state of a walk that does so.
type cruise struct {
	cruising bool
	calm     int // plain ops since the last that was not, or that was not legal at its turn
	// trying is the batch that the replay is at, and passed the one before, to which it can still go back.
	trying, passed []*infer.Op
	// rows is the size of the state, which is copied for each batch. A batch that grows with it keeps the cost linear.
	rows int
}

// startCruising hands the whole run to the replay, if that leaves nothing open.
func (w *walk) startCruising() {
	if w.calm = 0; w.commit(w.Len()) && w.heed(w.replay.Wait()) {
		w.cruising = w.replay.CaughtUp()
	}
}

// cruiseOn gives the replay the ops ahead once there are enough. With last set, or if the replay refuses one, it stops cruising.
func (w *walk) cruiseOn(last bool) {
	if !last && len(w.ahead) < 2*max(w.Window, w.schedule.Lookahead()/16, w.rows) {
		return
	}
	if w.replay.Wait() == nil {
		for _, o := range w.passed {
			o.Done = true
			w.line = o.Line
			w.count(o)
			o.Commit()
		}
		w.forget(len(w.passed))
		w.passed, w.trying, w.ahead, w.rows = w.trying, w.ahead, make([]*infer.Op, 0, len(w.ahead)), w.replay.Size()
		if w.replay.Try(w.trying); !last {
			return
		}
	}
	w.Planner, w.ahead = plan.New(w.replay.Rewind(w.passed, w.trying), w.Stop), slices.Concat(w.passed, w.trying, w.ahead)
	w.Adopt()
	w.cruise = cruise{}
}
