// Package translate turns the hook's logs into a history.
//
// It reads each log twice. A survey learns the objects, who is whose peer, and what cannot be judged. The second pass streams:
//
//	records → steps of one process → steps of one clock → one order, by causality → names for messages → lines
//
// Where a log leaves doubt, the history says less, and the [Summary] counts what it left out.
// A transfer is in the history only if both of its ends can be.
package translate

import (
	"io"
	"iter"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/codec"
	"github.com/ofispec/ofispec/internal/record/hook"
)

// A Recording is the logs of one job.
type Recording struct {
	Logs []Log
	// Missing describes each log that should be there and is not.
	Missing []string
	// Fault names the signal, if the job is known to have ended by a fault such as SIGSEGV.
	Fault string
}

// A Log is the record of one process.
type Log struct {
	Name string
	hook.Process
	Records iter.Seq2[hook.Record, error]
	// LastPoll is when it last polled, which the records leave out.
	LastPoll int64
	// Waiting is when it was last seen, if it was alive in a job that hung. What it did after that is ignored.
	Waiting int64
	// Stuck is the start of the call in which it hung, if it did.
	Stuck int64
}

// Write writes the history. The same recording always gives the same lines. It calls stop now and then, and gives up with its first error.
func (r *Recording) Write(to io.Writer, stop func() error) (*Summary, error) {
	w, err := survey(r, stop)
	if err != nil {
		return nil, err
	}
	out := codec.NewWriter(to, calls.Header{Profile: "libfabric", Provider: w.Provider, Version: w.Version}, true)
	m := newMerge(w, out)
	defer m.close()
	if err := m.run(); err != nil {
		return nil, err
	}
	return w.summarize(), out.Flush()
}
