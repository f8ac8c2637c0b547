package checking

import (
	"io"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/workload"
	"github.com/ofispec/ofispec/linearizability"
)

// A row is one thing to measure, at one size or two.
type row struct {
	name  string
	want  linearizability.Verdict
	sizes []int
	// Either write makes a file for `ofispec check`, or drive names a job of the program in ./drive.
	write func(w io.Writer, size int) error
	drive string
	// withIDs names the row that has the same histories, if this one lacks their ids.
	withIDs string
	// withMessages names the row of as many message calls, if this one has one-sided calls.
	withMessages string
	// baseline says that the baseline runs it too.
	baseline bool
}

const (
	legal = "legal"
	noIDs = ", no ids"
)

func rows(opts Options) []row {
	return slices.Concat(longRows(opts.Calls), oneSidedRows(opts.Calls), memoryRows(opts), streamedRows(opts.Calls), patternRows(opts), drivenRows(opts))
}

func busy(calls int) workload.Shape {
	return workload.Shape{Calls: calls, Threads: 8, Endpoints: 4, Backlog: 64}
}

func writer(build func(size int) *history.History) func(io.Writer, int) error {
	return func(w io.Writer, size int) error { return history.Write(w, build(size)) }
}

func longRows(calls int) []row {
	var named, anonymous []row
	add := func(r row, needsIDs bool, plant func(*history.History)) {
		build := func(size int) *history.History {
			h := workload.Concurrent(busy(size))
			plant(h)
			return h
		}
		r.write, r.baseline = writer(build), true
		if named = append(named, r); needsIDs {
			return
		}
		r.name, r.withIDs = r.name+noIDs, r.name
		r.write = writer(func(size int) *history.History {
			h := build(size)
			workload.DropIDs(h)
			return h
		})
		anonymous = append(anonymous, r)
	}
	add(row{name: legal, want: linearizability.OK, sizes: []int{calls / 10, calls}}, false, func(*history.History) {})
	named = append(named, row{name: "ping-pong" + noIDs, want: linearizability.OK, sizes: []int{calls / 10},
		write: writer(func(size int) *history.History { return workload.PingPong(size, 1) })})
	for _, fault := range workload.Faults() {
		add(row{name: "fault: " + fault.Name, want: linearizability.Violation, sizes: []int{calls}}, fault.NeedsIDs,
			func(h *history.History) { fault.Plant(h, calls-1500) })
	}
	return append(named, anonymous...)
}

func oneSidedRows(calls int) (all []row) {
	for _, style := range []workload.Style{workload.Awaited, workload.Counted} {
		all = append(all, row{name: "one-sided: " + style.String(), want: linearizability.OK, sizes: []int{calls / 10, calls}, withMessages: legal,
			write: writer(func(size int) *history.History { return workload.OneSided(busy(size), style) })})
	}
	return all
}

func memoryRows(opts Options) (all []row) {
	for _, p := range workload.MemoryPatterns() {
		all = append(all, row{name: "memory: " + p.Name, want: linearizability.Violation, sizes: opts.scaled(10_000, 100_000),
			write: writer(func(size int) *history.History { return p.History(size, true) })})
	}
	return all
}

func streamedRows(calls int) []row {
	streamed := func(name string, write func(io.Writer, workload.Shape) error) row {
		return row{name: name, want: linearizability.OK, sizes: []int{calls, 10 * calls},
			write: func(w io.Writer, size int) error { return write(w, busy(size)) }}
	}
	return []row{streamed("streamed: by time", workload.Write), streamed("streamed: by process", workload.WriteByProcess)}
}

func patternRows(opts Options) (all []row) {
	for _, p := range workload.Patterns() {
		for _, v := range []workload.Variant{{}, {NoIDs: true}, {Fault: true}, {Fault: true, NoIDs: true}} {
			r := row{name: "shape: " + p.Name, want: linearizability.OK, sizes: opts.scaled(p.Small, p.Full),
				write: writer(func(size int) *history.History { return p.History(size, v) })}
			if v.Fault {
				r.name, r.want = r.name+", fault", linearizability.Violation
			}
			if v.NoIDs {
				r.name, r.withIDs = r.name+noIDs, r.name
			}
			all = append(all, r)
		}
	}
	return all
}

func drivenRows(opts Options) []row {
	return []row{
		{name: "oracle: observe", drive: "observe", want: linearizability.OK, sizes: opts.scaled(64)},
		{name: "oracle: answers", drive: "answers", want: linearizability.OK, sizes: opts.scaled(64)},
		{name: "sim: strict", drive: "strict", want: linearizability.OK, sizes: opts.scaled(1000, 10_000)},
		{name: "sim: libfabric", drive: "libfabric", want: linearizability.OK, sizes: opts.scaled(1000, 10_000)},
	}
}

func (o Options) scaled(sizes ...int) []int {
	for i := range sizes {
		sizes[i] = max(sizes[i]/o.Divide, 2)
	}
	return slices.Compact(sizes)
}
