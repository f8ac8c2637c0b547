package replay

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/check/notes"
	"github.com/ofispec/ofispec/internal/check/plan"
	"github.com/ofispec/ofispec/internal/contract"
)

// Replay checks a witness on another core, while the next part of it is being found.
type Replay struct {
	verifier
	busy chan error // holds the result of the latest part, once that is done

	before, last checkpoint // the starts of the last two tries
}

// Start returns a replay at the start of a history.
func Start(profile contract.Profile, names *calls.Names) *Replay {
	r := &Replay{busy: make(chan error, 1), verifier: verifier{
		state: contract.New(profile, names, false), departures: map[calls.Name]*plan.Move{}, offsets: map[*calls.Action]int{},
	}}
	r.busy <- nil
	return r
}

// Add takes the next moves, which it may change, and holds back at most so
// many. Its error is about those before.
func (r *Replay) Add(moves []*plan.Move, patience int) error {
	if err := r.Wait(); err != nil {
		return err
	}
	r.background(func() error { return r.add(moves, patience) })
	return nil
}

func (r *Replay) background(work func() error) {
	<-r.busy
	go func() { r.busy <- work() }()
}

// Wait returns once nothing runs in the background.
func (r *Replay) Wait() error {
	err := <-r.busy
	r.busy <- err
	return err
}

// Finish takes the offsets that were still open, and the number of actions in
// the history. If it returns nil, the witness is a run of the contract.
func (r *Replay) Finish(settled []contract.Settled, actions int) error {
	if err := r.Wait(); err != nil {
		return err
	}
	return r.finish(settled, actions)
}

// Notes returns those of a replay that has finished.
func (r *Replay) Notes() []notes.Note { return r.watcher.Notes(r.state.Names) }
