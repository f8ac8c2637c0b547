package perturb

import "github.com/ofispec/ofispec/internal/record/hook"

// shrink leaves a failure with a set of freedoms from which none can be spared.
// A seed does not fix the timing, so a set is cleared only after several runs.
func (s *search) shrink(f *Failure) error {
	f.Freedoms.Freedoms = withNeeds(f.Taken)
	passes := map[hook.Freedoms]int{}
	for tries := 1; tries <= s.Repeats; {
		run, err := s.firstToFail(f, passes, tries)
		if err != nil {
			return err
		}
		if run == nil {
			tries++
			continue
		}
		f.Run, tries = run, 1
		f.Freedoms.Freedoms = withNeeds(run.Taken)
	}
	return nil
}

// firstToFail runs each smaller set that has not yet passed so many times.
func (s *search) firstToFail(f *Failure, passes map[hook.Freedoms]int, tries int) (*Run, error) {
	for _, set := range smaller(f.Freedoms.Freedoms) {
		if passes[set] >= tries {
			continue
		}
		run, err := s.try(f.Seed, set)
		if err != nil || fails(run) {
			return run, err
		}
		passes[set]++
	}
	return nil, nil
}

// smaller returns each freedom alone, which is most often enough, and then the set without each.
func smaller(set hook.Freedoms) (sets []hook.Freedoms) {
	add := func(part hook.Freedoms) {
		if part != 0 && part != set {
			sets = append(sets, part)
		}
	}
	for f := range set.All() {
		add(withNeeds(f.Set()))
	}
	for f := range set.All() {
		add(less(set, f.Set()))
	}
	return sets
}
