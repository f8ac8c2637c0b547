package soak

import (
	"math/rand/v2"

	"github.com/ofispec/ofispec/ofi"
)

const (
	// A batch has up to batchMax letters, and one more credit is the sentinel's.
	batchMax    = 31
	batchTxSize = batchMax + 1
	// cancelLogLen is how many cancels the log of such a link holds.
	cancelLogLen = batchTxSize / 8
	letterMax    = 24 << 10
)

// batch is what one side of the cancel soak sends in a turn. Both sides can work it out.
type batch struct {
	letters []letter
	timing  timing
}

// timing is when a batch's cancels are made.
type timing int

const (
	oneByOne    timing = iota // each straight after its send
	inABurst                  // all after the last send
	afterAPause               // the same, once the receiver has had time to fall asleep
	timings
)

type letter struct {
	id
	route route
	size  int
	level ofi.Level
	fate  fate
}

type route int

const (
	inline route = iota
	eager
	streamed
	direct
	routes
)

func (r route) String() string { return [...]string{"inline", "eager", "streamed", "direct"}[r] }

// sizes holds the least and the most for each route. No batch fills the eager area.
var sizes = [routes][2]int{{idSize, 48}, {49, 2048}, {16<<10 + 1, letterMax}, {16<<10 + 1, letterMax}}

type fate int

const (
	kept     fate = iota // never canceled
	raced                // canceled, and wanted by the receiver
	unwanted             // canceled, and with a tag that no receive has, so nothing else can end it
	fates
)

func planBatch(round, turn uint32) batch {
	rng := rand.New(rand.NewPCG(uint64(round), uint64(turn)))
	b := batch{make([]letter, 1+rng.IntN(1+rng.IntN(batchMax))), timing(rng.IntN(int(timings)))}
	for i := range b.letters {
		l := letter{id: id{round, turn*batchMax + uint32(i)}, route: route(rng.IntN(int(routes))), fate: fate(rng.IntN(int(fates)))}
		l.size = sizes[l.route][rng.IntN(2)]
		switch {
		case l.fate == unwanted:
			l.level = ofi.LevelMatch
		case l.fate == raced && l.route <= eager, rng.IntN(2) == 0: // at transmit, such a one would end before its cancel
			l.level = ofi.LevelDelivery
		default:
			l.level = ofi.LevelTransmit
		}
		b.letters[i] = l
	}
	return b
}

// letterSet has a bit for each letter of a batch.
type letterSet uint32

func (s letterSet) has(i int) bool { return s>>i&1 != 0 }

// cancelCounts shows which paths one side's cancels have reached.
type cancelCounts struct {
	canceled, tooLate [routes]int
	// longBursts counts the bursts that are longer than the log, and kills those that came with cancels outstanding.
	longBursts, kills int
}

// add counts a batch of which every send has ended.
func (c *cancelCounts) add(b batch, succeeded letterSet) {
	cancels := 0
	for i, l := range b.letters {
		if l.fate == kept {
			continue
		}
		if cancels++; succeeded.has(i) {
			c.tooLate[l.route]++
		} else {
			c.canceled[l.route]++
		}
	}
	if b.timing != oneByOne && cancels > cancelLogLen {
		c.longBursts++
	}
}

func (c *cancelCounts) reachedAll() bool {
	least := min(c.longBursts, c.kills)
	for r := range routes {
		least = min(least, c.canceled[r], c.tooLate[r])
	}
	return least > 0
}
