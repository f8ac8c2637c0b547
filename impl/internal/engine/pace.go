package engine

import "github.com/ofispec/ofispec/impl/internal/shm"

// A receiver that looks at an empty slot takes its cache line from the sender, who must
// win it back to write. The message then costs three crossings between processors,
// not one. So a look that is likely to be just too early is held back a little.
// Every poll looks in the end: pacing never hides a message.

// pace learns from one link's recent messages when to look for the next.
type pace struct {
	// askedAt is the position of the link back when the last message came. Once that has moved, an answer is due.
	askedAt uint64
	// patience is how long the first look for an answer waits, in parts of a round of [shm.Spin].
	patience int
	// streak counts the messages since the last answer or lull.
	streak int
}

const (
	// After spinning looks in vain a poller is waiting for one message, and after farOff for one that is slow to come.
	spinning, farOff = 8, 32

	// Patience settles where one first look in nine is too early.
	partsPerRound            = 16
	patienceUp, patienceDown = 16, 2
	maxPatience              = 200 * partsPerRound
)

// awaitAnswer holds back the first look for an answer.
func (p *pace) awaitAnswer() {
	if p.patience >= partsPerRound {
		shm.Spin(p.patience / partsPerRound)
	}
}

// answered learns from an answer that was found after so many looks in vain.
func (p *pace) answered(position uint64, vain int) {
	p.askedAt, p.streak = position, 0
	switch {
	case vain == 0:
		p.patience = max(p.patience-patienceDown, 0)
	case vain < farOff:
		p.patience = min(p.patience+patienceUp, maxPatience)
	default:
		p.patience /= 2
	}
}

// strideRounds is how long a stream may take to gain one stride.
const strideRounds = 700

// trail waits for a stream to gain its lead, and reports whether it has. One that pauses or is slow is no stream any more.
func (p *pace) trail(in *shm.Receiver, t *Tuning) bool {
	for n := t.Stride; n <= t.Lead; n += t.Stride {
		if !in.Holds(n) {
			if shm.Spin(strideRounds); !in.Holds(n) {
				p.streak = 0
				return false
			}
		}
	}
	return true
}
