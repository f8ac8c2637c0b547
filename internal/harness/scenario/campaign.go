package scenario

import (
	"context"
	"iter"
	"runtime"
	"sync"
)

// Report sums up many runs.
type Report struct {
	// Histories counts the runs that were judged, and Calls and Kills are theirs.
	Histories, Calls, Kills int
	// Skipped counts the scenarios that the provider could not run.
	Skipped int
	// Empty counts the runs that were clean but moved no message, and so neither passed nor failed.
	Empty int
	// Unconfirmed counts the runs whose findings went away with longer idles.
	Unconfirmed int
	Coverage    Coverage
	Clauses     ClauseCoverage
	Refusals    Refusals
	// Failed holds the runs that were not clean, unshrunk.
	Failed []*Outcome
}

func (r *Report) add(o *Outcome) {
	if o.Skipped != "" {
		r.Skipped++
		return
	}
	r.Histories++
	r.Calls += len(o.History.Calls)
	r.Kills += o.Kills
	r.Coverage.Add(o.History)
	r.Clauses.Add(o)
	r.Refusals.Add(o)
	if len(o.Unconfirmed) > 0 {
		r.Unconfirmed++
	}
	if !o.Clean() {
		r.Failed = append(r.Failed, o)
	} else if !o.Passed() {
		r.Empty++
	}
}

// RunAll runs the scenarios, several at a time, for as long as goOn says so.
// It calls goOn after each run, never from two goroutines at once.
func (r Runner) RunAll(ctx context.Context, scenarios iter.Seq[Scenario], parallel int, goOn func(*Outcome) bool) (Report, error) {
	var (
		mu      sync.Mutex
		report  = Report{Coverage: Coverage{}, Clauses: ClauseCoverage{}}
		runners sync.WaitGroup
		queue   = make(chan Scenario)
		fault   error
	)
	wanted, stop := context.WithCancel(ctx)
	defer stop()
	for range parallel {
		runners.Go(func() {
			for s := range queue {
				outcome, err := r.Run(wanted, s)
				mu.Lock()
				if wanted.Err() == nil {
					if fault = err; err == nil {
						report.add(outcome)
					}
					if err != nil || !goOn(outcome) {
						stop()
					}
				}
				mu.Unlock()
			}
		})
	}
	for s := range scenarios {
		if queue <- s; wanted.Err() != nil {
			break
		}
	}
	close(queue)
	runners.Wait()
	if ctx.Err() != nil {
		return report, ctx.Err()
	}
	return report, fault
}

// ShrinkFirst shrinks a failed run by its first symptom. One that is only unknown has none, and stays as it is.
func (r Runner) ShrinkFirst(ctx context.Context, failed *Outcome) *Outcome {
	if symptoms := failed.Symptoms(); len(symptoms) > 0 {
		return r.Shrink(ctx, failed, symptoms[0])
	}
	return failed
}

// Parallelism is how many scenarios to run at once. It exceeds the cores, since a run sleeps through its idles.
func Parallelism() int { return min(2*runtime.GOMAXPROCS(0), 8) }
