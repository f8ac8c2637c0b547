package hook

import (
	"fmt"
	"iter"
	"strings"
	"time"
)

// A Freedom is something that the contract lets a provider do, and that the hook can do in its place.
type Freedom uint8

// The freedoms, as in src/perturb/perturb.h. Logs store their numbers, so only append.
const (
	Refuse Freedom = iota
	Reorder
	ShortRead
	Defer
	DropAtClose
	LatePut
	Scribble
	NoProgress
	FreedomCount
)

var freedomNames = [FreedomCount]string{"refuse", "reorder", "short-read", "defer", "drop-at-close", "late-put", "scribble", "no-progress"}

func (f Freedom) String() string { return freedomNames[f] }

// Freedoms is a set.
type Freedoms uint64

// Set returns the set that holds f alone.
func (f Freedom) Set() Freedoms { return 1 << f }

// Has reports whether f is in the set.
func (s Freedoms) Has(f Freedom) bool { return s&f.Set() != 0 }

// All yields the members in order.
func (s Freedoms) All() iter.Seq[Freedom] {
	return func(yield func(Freedom) bool) {
		for f := range FreedomCount {
			if s.Has(f) && !yield(f) {
				return
			}
		}
	}
}

// Names lists the members. It is never nil.
func (s Freedoms) Names() []string {
	names := []string{}
	for f := range s.All() {
		names = append(names, f.String())
	}
	return names
}

// A Habit is how a provider uses a freedom. The zero one never does.
type Habit struct {
	// Percent is the share of its chances that it takes.
	Percent int
	// Span is the most that one use lasts: in posts for a refusal, and in the process's calls for a delay.
	Span int
}

// A Perturbation makes a provider worse, within the contract.
type Perturbation struct {
	// Seed decides, with its rank, which of its chances a process takes.
	Seed   uint64
	Habits [FreedomCount]Habit
	// LongestDelay ends a delay in a process that seldom makes a call.
	LongestDelay time.Duration
	// Patience is how long a close waits for the provider to take the transfers that were held back.
	Patience time.Duration
}

// encode is read by src/perturb/habit.c.
func (p *Perturbation) encode() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d,%d,%d", p.Seed, p.LongestDelay.Milliseconds(), p.Patience.Milliseconds())
	for _, h := range p.Habits {
		fmt.Fprintf(&b, ",%d,%d", h.Percent, h.Span)
	}
	return b.String()
}
