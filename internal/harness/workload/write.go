package workload

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"slices"

	"github.com/ofispec/ofispec/history"
)

// Write writes what [Concurrent] returns, without holding it. The lines are in rough order of time.
func Write(w io.Writer, shape Shape) error { return writeCalls(w, shape.play) }

// WriteByProcess writes the same calls as if each endpoint had kept a file in
// order of start, and the files had been joined. The last has the idle.
func WriteByProcess(w io.Writer, shape Shape) error {
	for i := range shape.Endpoints {
		name, last := endpointName(i), i == shape.Endpoints-1
		part := func(yield func(history.Call) bool) {
			for c := range shape.play {
				if (c.Endpoint == name || c.Op == history.Idle && last) && !yield(c) {
					return
				}
			}
		}
		if err := writeCalls(w, byStart(part)); err != nil {
			return err
		}
	}
	return nil
}

// byStart sorts calls that come in the order of their effects. No later one can have begun much earlier.
func byStart(calls iter.Seq[history.Call]) iter.Seq[history.Call] {
	return func(yield func(history.Call) bool) {
		var held []history.Call
		for c := range calls {
			i, _ := slices.BinarySearchFunc(held, c.Start, func(c history.Call, start int64) int { return cmp.Compare(c.Start, start) })
			for held = slices.Insert(held, i, c); held[0].Start < c.Start-longestCall; held = held[1:] {
				if !yield(held[0]) {
					return
				}
			}
		}
		slices.Values(held)(yield)
	}
}

func writeCalls(w io.Writer, calls iter.Seq[history.Call]) error {
	if err := history.Write(w, &history.History{Profile: history.Strict}); err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 1<<16)
	for c := range calls {
		line, err := c.MarshalJSON()
		if err != nil {
			return err
		}
		if _, err := out.Write(append(line, '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}
