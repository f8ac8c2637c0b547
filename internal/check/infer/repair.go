package infer

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
)

// Where entries name no message, two receives that overlap may have been filled in
// either order, and the wrong one shows a little later, as a claim with no send.
// By the time a run of the contract came to that, their posts would lie a backlog
// behind it. So the matcher goes back itself, and has one delivery yield to another, or take another send.

// reach is how many pulls the matcher can take back.
const reach = 256

// journal is what it takes to do that.
type journal struct {
	on     bool
	undo   []func()
	tried  []*Op // the deliveries whose message was to be guessed
	failed bool
	credit int // pulls that may still be made twice, which keeps a hopeless history linear
}

// turn is the state of the journal before a pull.
type turn struct{ undo, tried int }

func set[T any](j *journal, p *T, v T) {
	if old := *p; j.on {
		j.undo = append(j.undo, func() { *p = old })
	}
	*p = v
}

// first is [queue.first] for a queue that may have to be put back as it was.
func (j *journal) first(q *queue, wanted func(*Op) bool) ranked {
	for j.on && len(*q) > 0 && !wanted((*q)[0].op) {
		top := (*q)[0]
		q.pop()
		j.undo = append(j.undo, func() {
			q.push(top.rank, top.op)
			top.op.listed = true
		})
	}
	return q.first(wanted)
}

func (j *journal) back(to turn) {
	for _, undo := range slices.Backward(j.undo[to.undo:]) {
		undo()
	}
	clear(j.undo[to.undo:])
	j.undo, j.tried = j.undo[:to.undo], j.tried[:to.tried]
}

// pullAll pulls ops that are due, in order, and returns how many. Unless they are
// the last, it leaves the final few for the next time, when it can still go back to them.
func (m *matcher) pullAll(due []*Op, last bool) int {
	m.undo = m.undo[:0]
	turns := make([]turn, len(due)+1)
	for i := range due {
		if m.stop() {
			return 0
		}
		if m.credit += 8; !m.redo(due[i:i+1], turns[i:]) && m.on && !due[i].hopeless {
			m.repair(due[max(0, i-reach):i+1], turns[max(0, i-reach):])
		}
	}
	done := len(due)
	if m.on && !last {
		done -= min(reach, done/2)
		m.back(turns[done])
	}
	clear(m.undo)
	m.tried = m.tried[:0]
	return done
}

// redo pulls the ops until one fails, and reports whether none did.
func (m *matcher) redo(ops []*Op, turns []turn) bool {
	for i, o := range ops {
		m.now, m.failed = o.End, false
		m.pull(o)
		if turns[i+1] = (turn{len(m.undo), len(m.tried)}); m.failed && !o.hopeless {
			return false
		}
	}
	return true
}

// repair looks for one change that lets the last of the ops succeed, latest first.
func (m *matcher) repair(ops []*Op, turns []turn) {
	from := len(ops)
	for from > 0 && m.credit > 0 && !m.stop() {
		from--
		tried := slices.Clone(m.tried[turns[from].tried:turns[from+1].tried])
		m.back(turns[from])
		for _, entry := range tried {
			m.now = ops[from].End
			for _, rival := range m.rivals(entry) {
				before := entry.prefers
				if entry.prefers, m.credit = rival, m.credit-len(ops[from:]); m.redo(ops[from:], turns[from:]) {
					return
				}
				entry.prefers = before
				m.back(turns[from])
			}
		}
	}
	ops[len(ops)-1].hopeless = true
	for i := from; i < len(ops); i++ {
		m.redo(ops[i:i+1], turns[i:])
	}
}

// rivals returns the deliveries like this one that nothing plainly puts after it, and the sends that it may have.
func (m *matcher) rivals(entry *Op) (rivals []*Op) {
	const few = 15
	q := m.unpaired.need(laneKey(entry.Endpoint, entry.Peer, &entry.Action))
	m.first(q, isUnpaired)
	near := (*q)[:min(few, len(*q))]
	if s := m.streams.get(streamKey(entry)); s != nil { // a slow receive is late in that queue, but its entry is not
		near = slices.Concat(near, s.unclaimed[:min(few, len(s.unclaimed))])
	}
	for _, r := range near {
		o := r.op
		overlaps := o.Post != entry.Post && o.Post.Start <= entry.Post.End
		if overlaps && isUnpaired(o) && (!m.ordered(o) || !entry.Precedes(o)) && !slices.Contains(rivals, o) {
			rivals = append(rivals, o)
		}
	}
	if r := entry.Post; r.Is(calls.Multi) && !r.placed() {
		l := m.receives.need(m.Endpoint(r.To).filterKey(r.To, r.Peer, &r.Action))
		for _, other := range l.paired[:min(few, len(l.paired))] {
			if slice := m.nextInto(other.op); slice != nil && other.op != r && other.op.Start <= r.End {
				rivals = append(rivals, slice)
			}
		}
	}
	if sends, _ := m.candidates(entry); len(sends) > 1 {
		rivals = append(rivals, sends...)
	}
	return rivals
}
