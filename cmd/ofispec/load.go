package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/budget"
)

// stoppedReading says that a limit was reached before the file's end.
type stoppedReading struct {
	reason string
	bytes  int64
}

func (s stoppedReading) Error() string {
	return fmt.Sprintf("%s while reading, after %d bytes", s.reason, s.bytes)
}

// watchedReader ends a read that has used up its budget.
type watchedReader struct {
	r      io.Reader
	budget budget.Budget
	bytes  atomic.Int64
	stop   error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	if reason := w.budget.Spent(); reason != "" {
		w.stop = stoppedReading{reason, w.bytes.Load()}
		return 0, w.stop
	}
	n, err := w.r.Read(p)
	w.bytes.Add(int64(n))
	return n, err
}

// loadHistory reads a file, or standard input for "-". It returns as soon as
// ctx ends, even from a read that blocks.
func loadHistory(ctx context.Context, stdin io.Reader, file string, memoryLimit int64) (*history.History, []history.Warning, error) {
	type loaded struct {
		history  *history.History
		warnings []history.Warning
		err      error
	}
	in := &watchedReader{r: stdin, budget: budget.Budget{Context: ctx, Memory: memoryLimit}}
	done := make(chan loaded, 1)
	go func() {
		if file != "-" {
			f, err := os.Open(file)
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				done <- loaded{err: pathErr.Err}
				return
			}
			defer f.Close()
			in.r = f
		}
		h, warnings, err := history.Parse(in)
		if in.stop != nil {
			h, warnings, err = nil, nil, in.stop
		}
		done <- loaded{h, warnings, err}
	}()
	select {
	case l := <-done:
		return l.history, l.warnings, l.err
	case <-ctx.Done():
		return nil, nil, stoppedReading{in.budget.Spent(), in.bytes.Load()}
	}
}
