package simulator

import (
	"math/rand/v2"

	"github.com/ofispec/ofispec/internal/contract"
)

// odds is a probability.
type odds float64

// habits is how one seed leans. Drawing these once for a run, not for each
// choice, gives runs in which one freedom is taken every time and others never,
// which reach corners that an even mix does not.
type habits struct {
	advance  odds // a call takes one more hidden step
	report   odds // a poll returns one more of the things that are ready
	refuse   odds // a call gives a refusal that it could have spared
	hold     odds // a message stays with its sender until it has a receive
	lose     odds // a message is lost if it ever may be
	moveOn   odds // a multi-receive buffer is released as soon as it may be
	reject   odds // a message that is too long fails at its sender
	maxGap   int
	echo     fate // a side that shut down gets a shutdown event too
	withhold odds // an entry, event or detail that is not owed is left out

	headOfLine       fate
	truncationBreaks fate
	errorsOvertake   fate
	reportsDeath     fate // with an error that belongs to no post

	oneSidedHabits
}

// oneSidedHabits is how it leans on regions and counters.
type oneSidedHabits struct {
	late   odds // a transfer's bytes, or a post's counts, wait until nothing else can move
	picky  odds // a transfer is denied if it ever may be
	spill  odds // a refused put leaves bytes behind
	garble odds // a race with an atomic spoils what is read
	stint  odds // an ordering bit is not granted, or has a limit

	tears, repeats  int // the most times that a transfer is split, and that it comes back to bytes
	base, keyStride uint64
	reusesKeys      fate
	oddKeys         fate // for a driver, which chooses the two numbers at once

	looseAccess      fate // rights and ranges are checked loosely, and a denial does harm
	countsAll        fate // even what need not count
	ignoresOldErrors fate // in a counter's wait
}

const oddBase, oddStride = 0x7f3a << 32, 0x9e3779b97f4a7c15

func drawOneSidedHabits(random *rand.Rand, profile contract.Profile) oneSidedHabits {
	return oneSidedHabits{
		late:   oneOf[odds](random, 0, 0.5, 1),
		picky:  oneOf[odds](random, 0, 0.5, 1),
		spill:  oneOf[odds](random, 0, 0.5, 1),
		garble: oneOf[odds](random, 0, 0, 0.5),
		stint:  oneOf[odds](random, 0, 0, 0.2, 0.7),

		tears: oneOf(random, 0, 2, 8), repeats: oneOf(random, 0, 1, 4),
		base: oneOf[uint64](random, 0, oddBase), keyStride: oneOf[uint64](random, 1, oddStride),
		oddKeys: no, reusesKeys: fateOf(oneOf(random, false, true)),

		looseAccess:      fateOf(!profile.ExactAccess && !profile.ExactErrors && oneOf(random, false, true)),
		countsAll:        fateOf(oneOf(random, false, true)),
		ignoresOldErrors: fateOf(!profile.PromptCounts && oneOf(random, false, true)),
	}
}

func drawHabits(random *rand.Rand, profile contract.Profile) habits {
	return habits{
		advance:  oneOf[odds](random, 0.3, 0.6, 0.85, 0.97),
		report:   oneOf[odds](random, 0.4, 0.7, 1),
		refuse:   oneOf[odds](random, 0, 0.2, 0.6),
		hold:     oneOf[odds](random, 0, 0.4, 1),
		lose:     oneOf[odds](random, 0, 0.5, 1),
		moveOn:   oneOf[odds](random, 0, 0.5, 1),
		maxGap:   min(profile.MaxGap, oneOf(random, 0, 7, 63, 127)),
		echo:     fateOf(oneOf(random, false, true)),
		withhold: oneOf[odds](random, 0, 0.5, 1),

		headOfLine:       fateOf(!profile.NoHeadOfLine && oneOf(random, false, true)),
		truncationBreaks: fateOf(!profile.TruncationIsHarmless && oneOf(random, false, true)),
		errorsOvertake:   fateOf(profile.ErrorsOutOfBand && oneOf(random, false, true)),
		reportsDeath:     fateOf(!profile.ExactErrors && oneOf(random, false, false, true)),
		reject:           oneOf[odds](random, 0, 0, 0.5, 1),
	}
}

// steeredHabits leaves open all that the profile allows.
func steeredHabits(profile contract.Profile) habits {
	h := habits{
		maxGap:           min(profile.MaxGap, 63),
		headOfLine:       openIf(!profile.NoHeadOfLine),
		truncationBreaks: openIf(!profile.TruncationIsHarmless),
		errorsOvertake:   openIf(profile.ErrorsOutOfBand),
		reportsDeath:     openIf(!profile.ExactErrors),
	}
	h.tears, h.repeats, h.keyStride = 1, 1, 1
	h.looseAccess, h.ignoresOldErrors = openIf(!profile.ExactAccess && !profile.ExactErrors), openIf(!profile.PromptCounts)
	return h
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
