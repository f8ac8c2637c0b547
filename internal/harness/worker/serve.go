package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// maxLine is the longest line that either side accepts.
const maxLine = 1 << 20

// Serve runs the provider as a worker until in ends, or until a request comes
// after ctx has ended. Unless hello declares [FeatureThreads], it calls the
// provider only on the calling goroutine.
func Serve(ctx context.Context, provider ofi.Provider, hello Hello, in io.Reader, out io.Writer) error {
	hello.Version, hello.PID = Version, os.Getpid()
	if err := hello.validate(); err != nil {
		return fmt.Errorf("worker: %w", err)
	}
	s := &server{executor: newExecutor(provider), out: json.NewEncoder(out)}
	if err := s.out.Encode(hello); err != nil {
		return err
	}
	err := s.answerAll(ctx, in, hello.Has(FeatureThreads))
	s.executor.interrupt()
	s.calls.Wait()
	return errors.Join(err, s.writeErr, s.executor.reset())
}

type server struct {
	executor *executor
	calls    sync.WaitGroup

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
		work := s.executor.prepare(req)
		if threads && !req.Is(history.Open) && req.Op != Reset {
			s.calls.Go(func() { s.write(work()) })
		} else {
			s.calls.Wait()
			s.write(work())
		}
	}
	return errors.Join(lines.Err(), ctx.Err())
}

func (s *server) write(reply Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeErr == nil {
		s.writeErr = s.out.Encode(reply)
	}
}

func die() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}
