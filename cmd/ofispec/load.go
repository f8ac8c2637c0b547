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
	"github.com/ofispec/ofispec/internal/calls/tape"
)

// stoppedReading says that a limit was reached before the file's end.
type stoppedReading struct {
	reason string
	bytes  int64
}

func (s stoppedReading) Error() string {
	return fmt.Sprintf("%s while reading, after %d bytes", s.reason, s.bytes)
}

// countingReader tells how much of its input has been read.
type countingReader struct {
	in       io.Reader
	size     int64 // 0 if unknown
	bytes    atomic.Int64
	progress func(done, total int64)
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	r.progress(r.bytes.Add(int64(n)), r.size)
	return n, err
}

// loadTape reads a file, or standard input for "-". It returns as soon as the
// budget's context ends, even from an open or a read that blocks.
func loadTape(limits budget.Budget, stdin io.Reader, file string, progress func(done, total int64)) (*tape.Tape, []history.Warning, error) {
	type loaded struct {
		tape     *tape.Tape
		warnings []history.Warning
		err      error
	}
	in := &countingReader{in: stdin, progress: progress}
	stop := func() error {
		if reason := limits.Spent(); reason != "" {
			return stoppedReading{reason, in.bytes.Load()}
		}
		return nil
	}
	done := make(chan loaded)
	go func() {
		var l loaded
		l.tape, l.warnings, l.err = readTape(in, file, stop)
		select {
		case done <- l:
		case <-limits.Context.Done():
			if l.tape != nil {
				l.tape.Close()
			}
		}
	}()
	select {
	case l := <-done:
		return l.tape, l.warnings, l.err
	case <-limits.Context.Done():
		return nil, nil, stop()
	}
}

func readTape(r *countingReader, file string, stop func() error) (*tape.Tape, []history.Warning, error) {
	if file != "-" {
		f, err := os.Open(file)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, nil, pathErr.Err
		}
		defer f.Close()
		r.in = f
	}
	if f, ok := r.in.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			r.size = info.Size()
		}
	}
	return tape.Read(r, tape.StopWhen(stop))
}

// loadHistory is loadTape for a command that needs every call in memory.
func loadHistory(ctx context.Context, stdin io.Reader, file string, memoryLimit int64) (*history.History, []history.Warning, error) {
	t, warnings, err := loadTape(budget.Budget{Context: ctx, Memory: memoryLimit}, stdin, file, func(int64, int64) {})
	if err != nil {
		return nil, warnings, err
	}
	defer t.Close()
	if !fitsInMemory(t, memoryLimit) {
		return nil, warnings, stoppedReading{reason: budget.OverMemory(memoryLimit)}
	}
	h, err := t.History()
	return h, warnings, err
}

// fitsInMemory says whether all the calls of a tape can be held, and worked on, within the limit.
func fitsInMemory(t *tape.Tape, limit int64) bool {
	const bytesPerAction = 512
	return limit == 0 || int64(t.Len()) <= limit/bytesPerAction
}
