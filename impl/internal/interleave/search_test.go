package interleave

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type opcode int

const (
	load opcode = iota
	store
	skipIfSet
	mayExit
	raise
	await
	opcodes
)

type instruction struct {
	op   opcode
	cell int
}

// outcomes returns all that the threads of a program can observe and leave behind.
func outcomes(t *testing.T, program [][]instruction, unreduced bool) (found map[string]bool, runs int) {
	found = map[string]bool{}
	for s := (&Search{Unreduced: unreduced}); s.Next(); runs++ {
		var cells [2]int
		var flag Flag
		seen := make([][]int, len(program))
		var bodies []func()
		for id, code := range program {
			bodies = append(bodies, func() {
				for pc := 0; pc < len(code); pc++ {
					in := code[pc]
					at := Access{From: in.cell, To: in.cell + 1, Write: in.op == store}
					switch {
					case in.op == mayExit && s.Choose(2) == 1:
						seen[id] = append(seen[id], -1)
						s.Exit()
					case in.op == store:
						s.Step(at)
						cells[in.cell] = 10*id + pc + 1
					case in.op == raise:
						s.Step(Access{Object: 1, To: 1, Write: true})
						s.Raise(&flag)
					case in.op == await && id == 0:
						if !s.Await(&flag) {
							seen[id] = append(seen[id], -2)
						}
						s.Step(Access{Object: 1, To: 1, Write: true})
						flag.Lower()
					default:
						s.Step(at)
						if seen[id] = append(seen[id], cells[in.cell]); in.op == skipIfSet && cells[in.cell] != 0 {
							pc++
						}
					}
				}
			})
		}
		if s.Run(bodies...) {
			found[fmt.Sprint(cells, seen)] = true
			if !unreduced {
				requireHurriedKeepsOrder(t, s)
			}
		}
	}
	return found, runs
}

func requireHurriedKeepsOrder(t *testing.T, s *Search) {
	for thread := range s.threads {
		places := s.Hurried(thread, nil)
		for j, later := range s.path {
			for i, earlier := range s.path[:j] {
				if earlier.options != 0 || later.options != 0 {
					continue
				}
				ordered := i < later.clock[earlier.Thread]
				if (earlier.Thread == later.Thread || earlier.conflicts(&later.Access)) && !ordered ||
					ordered && places[i] >= places[j] || !ordered && later.Thread == thread && places[i] <= places[j] {
					t.Fatalf("steps %d and %d have places %v when thread %d hurries", i, j, places, thread)
				}
			}
		}
	}
}

func TestTheReductionLosesNoOutcome(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var all, reduced int
	for round := range 120 {
		lengths := []int{4, 4}
		if round%6 == 0 {
			lengths = []int{2, 2, 1}
		}
		program := make([][]instruction, len(lengths))
		for i, length := range lengths {
			for range length {
				program[i] = append(program[i], instruction{opcode(rng.IntN(int(opcodes))), rng.IntN(2)})
			}
		}
		want, n := outcomes(t, program, true)
		got, m := outcomes(t, program, false)
		require.Equal(t, want, got, "%v", program)
		all, reduced = all+n, reduced+m
	}
	require.Less(t, 10*reduced, all)
}

func TestAnEndedThreadTakesNoDeferredStep(t *testing.T) {
	var s Search
	touched := false
	require.True(t, s.Next())
	require.True(t, s.Run(func() {
		defer func() {
			s.Step(Access{To: 1, Write: true})
			touched = true
		}()
		s.Exit()
	}))
	require.False(t, touched)
}

func TestARaceIsAPlainAccessThatNothingOrders(t *testing.T) {
	for _, guarded := range []bool{true, false} {
		raced := false
		for s := new(Search); s.Next(); {
			published := false
			s.Run(func() {
				s.Step(Access{To: 1, Write: true, Plain: true})
				s.Step(Access{Object: 1, To: 1, Write: true})
				published = true
			}, func() {
				if s.Step(Access{Object: 1, To: 1}); published || !guarded {
					s.Step(Access{To: 1, Plain: true})
				}
			})
			_, _, found := s.Race()
			raced = raced || found
		}
		require.Equal(t, !guarded, raced)
	}
}
