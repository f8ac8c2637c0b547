package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// maxLine is the longest line that either side accepts.
const maxLine = 1 << 20

// Tracer is an [ofi.Provider] that tells which function of its library it is
// about to call, so that a crash or a hang there can name it.
type Tracer interface {
	// Trace sets the function to tell. Each use costs a write, so it is for requests that take several calls, not for posts and polls.
	Trace(calling func(function string))
}

// Serve runs the provider as a worker until in ends, or until a request comes
// after ctx has ended. Unless hello declares [FeatureThreads], it calls the
// provider only on the calling goroutine.
func Serve(ctx context.Context, provider ofi.Provider, hello Hello, in io.Reader, out io.Writer) error {
	hello.Version, hello.PID = Version, os.Getpid()
	hello.Host, _ = os.Hostname() // it is optional
	if !hello.Has(FeatureUnfilled) {
		hello.Features = append(slices.Clip(hello.Features), FeatureUnfilled)
	}
	if err := hello.validate(); err != nil {
		return fmt.Errorf("worker: %w", err)
	}
	s := &server{slots: slots{provider: provider}, out: json.NewEncoder(out)}
	if err := s.out.Encode(hello); err != nil {
		return err
	}
	if tracer, ok := provider.(Tracer); ok {
		tracer.Trace(func(function string) { s.write(trace{Calling: function}) })
	}
	err := s.answerAll(ctx, in, hello.Has(FeatureThreads))
	s.slots.interrupt()
	s.calls.Wait()
	return errors.Join(err, s.writeErr, s.slots.reset())
}

type server struct {
	slots slots
	calls sync.WaitGroup

	mu       sync.Mutex
	out      *json.Encoder
	writeErr error
}

func (s *server) answerAll(ctx context.Context, in io.Reader, threads bool) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxLine)
	for lines.Scan() && ctx.Err() == nil {
		var req Request
		if err := json.Unmarshal(lines.Bytes(), &req); err != nil {
			return fmt.Errorf("worker: bad request %s: %w", excerpt(lines.Bytes()), err)
		}
		if req.Op == Die {
			return die()
		}
		work := s.slots.prepare(req)
		if threads && !req.Is(history.Open) && req.Op != Reset {
			s.calls.Go(func() { s.write(work()) })
		} else {
			s.calls.Wait()
			s.write(work())
		}
	}
	return errors.Join(lines.Err(), ctx.Err())
}

func (s *server) write(line any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr == nil {
		s.writeErr = s.out.Encode(line)
	}
}

func die() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}
