// Package play runs an application once, on a steered simulator, with every choice put to a strategy.
//
// A goroutine that calls the provider stops there. Once all have stopped, the scheduler makes
// one move: a hidden step, or one of those calls. If it has no move, it lets time pass.
package play

import (
	"fmt"
	"time"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/simulator"
	"github.com/ofispec/ofispec/ofi"
)

// Game is an application, and the terms on which it runs.
type Game struct {
	Host    *bubble.Host
	App     func(ofi.Provider) error
	Profile contract.Profile
	// Patience is how long, by the application's clock, nothing may happen before that is a hang.
	Patience time.Duration
	// Steps is the number of moves after which a run that goes on and on is a hang too.
	Steps int
	// Foresee, if set, is asked whenever the application is about to run, with the number of earlier
	// turns and the choices so far. If it knows that a crash comes next, the run ends with that instead.
	Foresee func(turn int, choices []Choice) *Crash
	// BeforeEnd, if set, is called when the outcome is known, and before the goroutines are ended.
	BeforeEnd func()

	// Litter is the goroutines that the first run left behind. To look after every run would be slow.
	Litter []string
	looked bool
}

// Place names a question in a way that tends to survive a change to earlier answers.
type Place struct {
	Topic simulator.Topic `json:"topic"`
	// Who is the number of an endpoint, or for a stall or a late return of a goroutine. Item is that of its post or call, if any.
	Who  int `json:"who"`
	Item int `json:"item"`
	// Nth counts the earlier questions that agree in all that.
	Nth int `json:"nth"`
}

// Question asks for a number below Options. Any but zero is a hostile choice.
// Those from Fair on put off again what has just been put off.
type Question struct {
	Place
	Options, Fair int
}

// Choice is a hostile answer.
type Choice struct {
	Place
	Pick int `json:"pick"`
}

// Strategy makes the choices of one run.
type Strategy interface {
	Choose(Question) int
	// Reach is called before each move.
	Reach(State)
}

// Kind is a way for a run to end.
type Kind uint8

// The kinds.
const (
	Passed Kind = iota
	Error
	Panic
	Hang
	Misuse
	// Undecided is a run that needed the clock when that could not be moved. It is no pass, so it is treated as a failure.
	Undecided
)

// Outcome is what a run came to.
type Outcome struct {
	Kind Kind
	// Headline says what went wrong, in a line, and Details says more.
	Headline string
	Details  []string
	Choices  []Choice
	// Fatal says that the run would have ended the process if it had gone on.
	Fatal bool
	// Seen is a hash of all that the application could observe, in order.
	Seen uint64
	// Effort stands for the time that the run took, in moves, and is the same on any machine.
	Effort int
	Calls  int // that were made
	Story  *Story
}

// Failed reports whether the run did not pass.
func (o *Outcome) Failed() bool { return o.Kind != Passed }

// run is one run of a game. Only the scheduler touches it, but for its gate.
type run struct {
	*Game
	Outcome
	strategy Strategy
	bubble   *bubble.Bubble
	provider simulator.Steered
	asked    map[Place]int
	start    time.Time
	turns    int
	gate
	line
	lull
	loans
	sight
}

// Play runs the application once.
func (g *Game) Play(strategy Strategy) *Outcome {
	r := &run{Game: g, strategy: strategy, asked: map[Place]int{}}
	r.Story, r.provider = &Story{}, simulator.NewSteered(g.Profile, r)
	r.trace.SetSeed(seed)
	g.Host.Run(func(b *bubble.Bubble) {
		r.bubble, r.wake, r.start, r.since = b, make(chan struct{}, 1), time.Now(), time.Now()
		if r.proceeds() {
			go r.main()
			r.schedule()
		}
		if r.Seen = r.trace.Sum64(); g.BeforeEnd != nil {
			g.BeforeEnd()
		}
		if r.survives() {
			r.dismiss()
		}
	})
	r.finished.Store(true)
	return &r.Outcome
}

// ending is how the application's function ended.
type ending struct {
	kind     Kind
	headline string
	details  []string
}

func (r *run) main() {
	end := &ending{kind: Error, headline: "error: the function ended its goroutine, as t.Fatal does"}
	defer func() {
		if x := recover(); x != nil {
			end = &ending{Panic, fmt.Sprint("panic: ", x), panicSite()}
		}
		r.enter(func() { r.ended = end })
	}()
	r.enter(func() { r.mainID = bubble.Self() })
	if err := r.App(provider{r}); err != nil {
		end.headline = "error: " + err.Error()
	} else {
		end = &ending{}
	}
}

// fail ends the run, unless something else has.
func (r *run) fail(kind Kind, headline string, details ...string) {
	if r.Kind == Passed {
		r.Kind, r.Headline, r.Details = kind, headline, details
	}
}

// Choose is the simulator's way to the strategy.
func (r *run) Choose(q simulator.Question) int {
	place := Place{Topic: q.Topic, Who: q.Number}
	if q.Post != nil {
		place.Item = q.Post.Number
	}
	return r.ask(Question{place, q.Options, q.Fair}, q.Subject)
}

func (r *run) ask(q Question, subject func() string) int {
	if q.Options < 2 {
		return 0
	}
	nth := r.asked[q.Place]
	r.asked[q.Place], q.Nth = nth+1, nth
	pick := r.strategy.Choose(q)
	if pick != 0 {
		r.Choices = append(r.Choices, Choice{q.Place, pick})
		r.Story.chose(func() string { return q.Topic.Tell(subject()) })
	}
	return pick
}

// Took hears of a hidden step.
func (r *run) Took(post *simulator.Post, step simulator.Step) { r.Story.took(post, step) }
