package interleave

import "iter"

type thread struct {
	id      int
	next    Access
	awaited *Flag
	clock   clock
	done    bool
	// ended says that it is unwinding, and may take no more steps.
	ended bool

	resume func() (struct{}, bool)
	yield  func(struct{}) bool
}

// exit is the panic that unwinds a thread.
type exit struct{}

// Run runs the threads along the current path. It reports false if it stopped
// early, because the rest would have been equivalent to an earlier run.
func (s *Search) Run(bodies ...func()) (whole bool) {
	s.at, s.asleep, s.redundant, s.current, s.threads = 0, 0, false, nil, s.threads[:0]
	for id, body := range bodies {
		t := &thread{id: id, next: Access{Name: "start"}}
		var stop func()
		t.resume, stop = iter.Pull(func(yield func(struct{}) bool) {
			defer func() {
				if r := recover(); r != nil && r != (exit{}) {
					panic(r)
				}
			}()
			t.yield = yield
			body()
		})
		defer func() {
			s.current = t
			stop()
			s.current = nil
		}()
		s.threads = append(s.threads, t)
	}
	for s.current = s.pick(); s.current != nil; {
		t := s.current
		if _, running := t.resume(); !running {
			t.done = true
			s.current = s.pick()
		}
	}
	return !s.redundant
}

// Thread returns the number of the running thread.
func (s *Search) Thread() int { return s.current.id }

// Step returns when it is the calling thread's turn to make an access.
func (s *Search) Step(a Access) {
	t := s.current
	if t.ended {
		panic(exit{})
	}
	t.next = a
	if s.current = s.pick(); s.current != t && !t.yield(struct{}{}) {
		s.Exit()
	}
}

// Exit ends the calling thread as a kill would. Go runs its deferred calls, but
// each stops short of its first step, so none has a shared effect.
func (s *Search) Exit() {
	s.current.ended = true
	panic(exit{})
}

// Flag is something for one thread to wait for. The steps that raise and lower a
// flag must conflict with each other, and only its waiter may lower it.
type Flag struct {
	raised bool
	by     clock
}

// Raised reports whether the flag is up.
func (f *Flag) Raised() bool { return f.raised }

// Lower takes the flag down.
func (f *Flag) Lower() { *f = Flag{} }

// Raise puts a flag up as part of the latest step, or outside a run.
func (s *Search) Raise(f *Flag) {
	if !f.raised && s.current != nil {
		f.by = s.current.clock
	}
	f.raised = true
}

// Await waits until a flag is up. It reports false if it gave up, which it does
// only when no thread can take a step.
func (s *Search) Await(f *Flag) bool {
	t := s.current
	t.awaited = f
	s.Step(Access{Name: "wait"})
	t.awaited = nil
	return f.raised
}
