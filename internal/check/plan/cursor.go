package plan

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/infer"
	"github.com/ofispec/ofispec/internal/contract"
)

// Move is one op of a run, with the hidden steps before it. Runs that begin
// alike share their moves, so a Move also stands for the run that it ends.
type Move struct {
	Parent *Move
	Depth  int

	Op *infer.Op
	// Reading is the op's entry with an endpoint and a kind, if it does not tell them.
	Reading *calls.Action
	Steps   []Step
	// Message, Receive and QuietTo are the op's [contract.Subject].
	Message, Receive *infer.Op
	QuietTo          calls.Name
	// Skipped says that an op which never returned had no effect, and Departs that it ended its endpoint.
	Skipped, Departs bool
	Broken           contract.RuleSet
	// Settled gives the offsets of earlier claims that this move has made final.
	Settled []contract.Settled
}

// Action returns what the move applies.
func (m *Move) Action() *calls.Action {
	if m.Reading != nil {
		return m.Reading
	}
	return &m.Op.Action
}

// Equal reports whether two moves of one op, from one state, do the same.
func (m *Move) Equal(other *Move) bool {
	return m.Message == other.Message && m.Receive == other.Receive && m.QuietTo == other.QuietTo &&
		m.Skipped == other.Skipped && m.Reading == other.Reading && slices.Equal(m.Steps, other.Steps)
}

// Step is a hidden step. One that brings a message to a stage includes those to the stages before.
type Step struct {
	Message, Receive *infer.Op
	Offsets          contract.Span
	At               calls.Name
	Kind             contract.StepKind
	// Late says that At had gone, so that the step belongs just before that.
	Late bool
}

// Stage returns the stage to which the step brings its message, if it is of that sort.
func (step *Step) Stage() (contract.Stage, bool) {
	for stage := range contract.Placed {
		if stage.Rise() == step.Kind {
			return stage + 1, true
		}
	}
	return 0, false
}

// Cursor keeps one state at the end of any of many runs, by undoing and redoing moves.
type Cursor struct {
	State  *contract.State
	frames []frame // the first is the oldest point to which it can return
	before contract.Mark
}

type frame struct {
	move   *Move
	before contract.Mark
}

func newCursor(s *contract.State) *Cursor { return &Cursor{State: s, frames: []frame{{move: &Move{}}}} }

// At returns the last move of the present run.
func (c *Cursor) At() *Move { return c.frames[len(c.frames)-1].move }

// Len returns how many moves can be undone.
func (c *Cursor) Len() int { return len(c.frames) - 1 }

// Back returns the move so many before the last, or the oldest.
func (c *Cursor) Back(moves int) *Move { return c.frames[max(0, c.Len()-moves)].move }

func (c *Cursor) push(m *Move) { c.frames, m.Op.Done = append(c.frames, frame{m, c.before}), true }

func (c *Cursor) holds(m *Move) bool {
	i := m.Depth - c.frames[0].move.Depth
	return i < len(c.frames) && c.frames[i].move == m
}

// Goto puts the state at the end of a run.
func (c *Cursor) Goto(to *Move) {
	redo := make([]*Move, 0, 16)
	for ; !c.holds(to); to = to.Parent {
		redo = append(redo, to)
	}
	if kept := to.Depth - c.frames[0].move.Depth + 1; kept < len(c.frames) {
		c.State.Undo(&c.frames[kept].before)
		for _, f := range c.frames[kept:] {
			f.move.Op.Done = false
		}
		c.frames = c.frames[:kept]
	}
	for _, m := range slices.Backward(redo) {
		c.before = c.State.Mark()
		if c.Retake(m); !m.Skipped {
			c.apply(m, m.subject(), contract.AllRules)
			c.State.TakeSettled(false)
		}
		c.push(m)
	}
}

func handle(post *infer.Op) contract.Handle {
	if post == nil {
		return 0
	}
	return post.Handle
}

func (m *Move) subject() contract.Subject {
	return contract.Subject{Message: handle(m.Message), Receive: handle(m.Receive), QuietTo: m.QuietTo}
}

// Retake takes the hidden steps of a move that comes next.
func (c *Cursor) Retake(m *Move) {
	for _, step := range m.Steps {
		if stage, climbs := step.Stage(); climbs {
			c.State.Climb(step.Message.Handle, stage)
		} else {
			c.State.Take(contract.Step{Kind: step.Kind, Message: handle(step.Message), Receive: handle(step.Receive), Offsets: step.Offsets})
		}
	}
}

func (c *Cursor) apply(m *Move, about contract.Subject, excused contract.RuleSet) contract.RuleSet {
	broken, made := c.State.Apply(m.Action(), about, excused)
	if o := m.Op; made != 0 {
		o.Handle = made
		if c.State.Annotate(made, o); o.Pardoned {
			c.State.Pardon(made)
		}
	}
	return broken
}

// Breaches tells the rules that a move breaks. It leaves the cursor just before it.
func (c *Cursor) Breaches(m *Move) []*contract.Breach {
	c.Goto(m.Parent)
	mark := c.State.Mark()
	defer c.State.Undo(&mark)
	c.Retake(m)
	return c.State.Breaches(m.Action(), m.subject())
}

// Commit gives up the oldest moves for good, and returns them.
func (c *Cursor) Commit(moves int) []*Move {
	committed := make([]*Move, moves)
	for i, f := range c.frames[1 : moves+1] {
		committed[i], f.move.Parent = f.move, nil
		f.move.Op.Commit()
	}
	if c.frames = slices.Delete(c.frames, 0, moves); len(c.frames) > 1 {
		c.State.Forget(&c.frames[1].before)
	} else {
		c.State.Forget(new(c.State.Mark()))
	}
	return committed
}

// Adopt tells the ops of the state's posts their rows, after they have been part of another state.
func (c *Cursor) Adopt() {
	for e := range c.State.Endpoints() {
		for h := range c.State.Posts(e.Name) {
			infer.Of(c.State.Post(h)).Handle = h
		}
	}
}
