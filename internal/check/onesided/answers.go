package onesided

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Answers goes through the results that the rules on entries allow the next call. It drops those that
// break a rule here, lists the readings of a counter, and adds the bytes and words that can only be one way.
func (s *Sequence) Answers(call calls.Action, results []calls.Action) (answers []calls.Action) {
	if failed := call; call.Op == calls.CountWait && !slices.ContainsFunc(results, func(a calls.Action) bool { return a.Result == ofi.ErrIO }) {
		failed.Result = ofi.ErrIO
		results = append(results, failed)
	}
	for i := range results {
		for _, a := range s.monitor.fill(s.stamp(results[i : i+1])[0]) {
			if s.Try([]calls.Action{a}) == nil {
				answers = append(answers, a)
			}
		}
	}
	return answers
}

const (
	// maxReadings is the most values of one number that are listed, and maxShown the most bytes of one range.
	maxReadings = 256
	maxShown    = 4096
)

func (m *Monitor) fill(a calls.Action) []calls.Action {
	var x calls.OneSided
	switch {
	case a.Result != ofi.OK:
		return []calls.Action{a}
	case a.Op == calls.Count:
		return m.readings(a)
	case a.Op == calls.Look:
		t := newTransfer(&a)
		t.region, x = m.regionOf(&a), *a.OneSided
		x.Content = m.forced(m.viewsOfLook(nil, t), a.Len)
	case !a.IsEntry() || m.fetcher(&a) == nil:
		return []calls.Action{a}
	default:
		x = m.brought(m.fetcher(&a))
	}
	a.OneSided = &x
	return []calls.Action{a}
}

// brought returns what the entry of a get or an atomic must bring.
func (m *Monitor) brought(t *transfer) (x calls.OneSided) {
	if t.Op == calls.Get {
		x.Content = m.forced(m.viewsOfGet(nil, t, &calls.Action{OneSided: &x}), t.Len)
	} else if st := t.stretch; st != nil && st.sound() && st.size == 1 && len(st.search.states) == 1 && !t.astray && st.write.region.watched(st.write.span) {
		x.Value = st.search.states[0].value
	}
	return x
}

// forced returns the bytes of a reader that all their sources agree on.
func (m *Monitor) forced(views []view, length int) (got calls.Content) {
	for i := range views {
		v := &views[i]
		if !v.region.watched(v.span) {
			continue
		}
		for at := v.lo; at < v.hi && at-v.lo < maxShown; at++ {
			var room [maxValues]uint64
			values := m.values(room[:0], &view{reader: v.reader, region: v.region, span: span{at, at + 1}})
			if len(values) != 1 {
				continue
			}
			offset, last := int(at-v.origin), len(got.Samples)-1
			if last < 0 || got.Samples[last].Offset+len(got.Samples[last].Bytes) != offset {
				got.Samples, last = append(got.Samples, calls.Sample{Offset: offset}), last+1
			}
			got.Samples[last].Bytes = append(got.Samples[last].Bytes, byte(values[0]))
		}
	}
	if len(got.Samples) == 1 && len(got.Samples[0].Bytes) == length {
		return calls.Content{Bytes: got.Samples[0].Bytes}
	}
	return got
}

// readings returns a count with each value and number of errors within the bounds. A number that may be too many things is left out.
func (m *Monitor) readings(a calls.Action) (all []calls.Action) {
	c := m.counterOf(&a)
	among := func(t *tally, most uint64) (numbers []ofi.Optional[uint64]) {
		if least := t.least().n; !t.unknown && least <= most && most-least < maxReadings {
			for n := range most - least + 1 {
				numbers = append(numbers, ofi.Some(least+n))
			}
			return numbers
		}
		return []ofi.Optional[uint64]{{}}
	}
	mostErrors := c.errors.most + uint64(len(c.local)+len(c.remote))
	if m.mayHaveErrors(c, never) {
		mostErrors = never
	}
	for _, value := range among(&c.value, m.mostValue(c)) {
		for _, errors := range among(&c.errors, mostErrors) {
			a.OneSided = &calls.OneSided{Counter: a.OneSided.Counter, Value: value, Errors: errors}
			all = append(all, a)
		}
	}
	return all
}
