package worker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Command says how to start a worker process.
type Command struct {
	Argv []string
	// Env is added to this process's environment.
	Env []string
}

const (
	helloTimeout = time.Minute // a job launcher can be slow
	exitTimeout  = 2 * time.Second
	// hastyTimeout replaces exitTimeout for a caller whose context has ended, and for a worker that has been killed.
	hastyTimeout = 100 * time.Millisecond
	stderrLimit  = 4 << 10
)

// Process is a [Worker] in a child process.
type Process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout io.ReadCloser
	stderr prefixWriter
	hello  Hello
	// turn holds a token while a worker with no threads has a call in flight.
	turn chan struct{}
	// ended is closed once the child is reaped.
	ended chan struct{}

	// writing is apart from mu, since a worker that does not read can block a write.
	writing sync.Mutex

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]*Call
	cause   error
}

// Spawn starts a worker and waits for its hello. The caller must Kill or Stop it.
func Spawn(ctx context.Context, command Command) (*Process, error) {
	if len(command.Argv) == 0 {
		return nil, errors.New("the worker's command is empty")
	}
	p := &Process{
		cmd:  exec.Command(command.Argv[0], command.Argv[1:]...),
		turn: make(chan struct{}, 1), ended: make(chan struct{}), pending: map[uint64]*Call{},
	}
	p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = append(os.Environ(), command.Env...), &p.stderr, 2*hastyTimeout
	isolate(p.cmd)
	var err error
	if p.stdout, err = p.cmd.StdoutPipe(); err == nil {
		p.stdin, err = p.cmd.StdinPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the worker: %w", err)
	}

	greeted := make(chan struct{})
	go p.listen(greeted)
	select {
	case <-greeted:
		return p, nil
	case <-p.ended:
	case <-ctx.Done():
		p.terminate(ctx.Err())
	case <-time.After(helloTimeout):
		p.terminate(&Failure{Kind: Hang, Detail: fmt.Sprintf("no hello within %v", helloTimeout)})
	}
	err = fmt.Errorf("starting the worker %q: %w", strings.Join(command.Argv, " "), p.endedBy())
	if said := strings.TrimSpace(string(p.stderr)); said != "" {
		err = fmt.Errorf("%w; it wrote %q", err, said)
	}
	return nil, err
}

// Hello returns what the worker declared.
func (p *Process) Hello() Hello { return p.hello }

// listen reads all that the child writes, and then reaps it.
func (p *Process) listen(greeted chan<- struct{}) {
	defer close(p.ended)
	lines := bufio.NewScanner(p.stdout)
	lines.Buffer(nil, maxLine)
	var err error
	for first := true; err == nil && lines.Scan(); first = false {
		if !first {
			err = p.deliver(lines.Bytes())
		} else if err = p.greet(lines.Bytes()); err == nil {
			close(greeted)
		}
	}
	if err == nil && errors.Is(lines.Err(), bufio.ErrTooLong) {
		err = fmt.Errorf("it wrote a line of more than %d bytes", maxLine)
	}
	suspect := p.latestCall() // now, since a request that comes after the end is not its cause
	if err != nil {
		garbage := &Failure{Kind: Garbage, Detail: err.Error()}
		if suspect != nil {
			garbage.Op = suspect.req.Op
		}
		p.setCause(garbage)
	} else {
		p.awaitLastWords()
	}
	killTree(p.cmd.Process)
	_ = p.cmd.Wait() // ProcessState tells the same
	if suspect != nil {
		p.setCause(suspect.failure(Crash, "the worker ended in %s: %v", p.cmd.ProcessState))
	}
	p.setCause(&Failure{Kind: Crash, Detail: "the worker ended: " + p.cmd.ProcessState.String()})
	if failure, ok := errors.AsType[*Failure](p.endedBy()); ok {
		failure.Stderr = string(p.stderr)
	}
}

// latestCall returns the call in flight that began last, or nil.
func (p *Process) latestCall() *Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	latest := uint64(0)
	for id := range p.pending {
		latest = max(latest, id)
	}
	return p.pending[latest]
}

// awaitLastWords lets a worker that has closed its output exit by itself, so
// that the status reported is its own.
func (p *Process) awaitLastWords() {
	if p.endedBy() == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

func (p *Process) greet(line []byte) error {
	if err := json.Unmarshal(line, &p.hello); err != nil {
		return fmt.Errorf("its first line, %s, is no hello: %w", excerpt(line), err)
	}
	return p.hello.validate()
}

func (p *Process) deliver(line []byte) error {
	var said struct {
		Reply
		trace
	}
	if err := json.Unmarshal(line, &said); err != nil {
		return fmt.Errorf("it wrote %s: %w", excerpt(line), err)
	}
	if said.ID == 0 && said.Calling != "" && len(said.Calling) <= maxName {
		if call := p.latestCall(); call != nil {
			call.function.Store(said.Calling)
		}
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	call := p.pending[said.ID]
	if call == nil {
		return fmt.Errorf("it wrote %s, which answers no request", excerpt(line))
	}
	if err := said.fits(call.req); err != nil {
		return err
	}
	delete(p.pending, said.ID)
	call.answer <- said.Reply
	if !p.hello.Has(FeatureThreads) {
		<-p.turn
	}
	return nil
}

// Start implements [Worker]. With no threads, it waits for the call before to return.
func (p *Process) Start(req Request) *Call {
	call := &Call{req: req, answer: make(chan Reply, 1), ended: p.ended, cause: p.endedBy}
	if !p.hello.Has(FeatureThreads) {
		select {
		case p.turn <- struct{}{}:
		case <-p.ended:
			return call
		}
	}
	p.write(req, call)
	return call
}

func (p *Process) write(req Request, call *Call) {
	p.writing.Lock()
	defer p.writing.Unlock()
	p.mu.Lock()
	p.lastID++
	req.ID = p.lastID
	p.pending[req.ID] = call
	p.mu.Unlock()
	_ = json.NewEncoder(p.stdin).Encode(req) // if the child is dead, listen finds out how
}

// Kill implements [Worker].
func (p *Process) Kill(ctx context.Context) error {
	p.setCause(ErrKilled)
	if p.hello.PID != 0 && p.hello.PID != p.cmd.Process.Pid {
		// The child only leads to the worker, as ssh does. Killing it would
		// give the worker an orderly end of input.
		go p.write(Request{Op: Die}, nil)
		p.awaitExit(ctx)
	}
	p.terminate(ErrKilled)
	return nil
}

// Stop asks the worker to exit, and kills it if it does not, or does not at once after ctx has ended.
func (p *Process) Stop(ctx context.Context) {
	p.setCause(ErrKilled)
	_ = p.stdin.Close()
	p.awaitExit(ctx)
	p.terminate(ErrKilled)
}

func (p *Process) awaitExit(ctx context.Context) {
	select {
	case <-p.ended:
	case <-time.After(exitTimeout):
	case <-ctx.Done():
		p.awaitExitBriefly()
	}
}

func (p *Process) awaitExitBriefly() {
	select {
	case <-p.ended:
	case <-time.After(hastyTimeout):
	}
}

func (p *Process) terminate(cause error) {
	p.setCause(cause)
	select {
	case <-p.ended:
	default:
		killTree(p.cmd.Process)
		p.awaitExitBriefly()
		_ = p.stdout.Close() // in case something that left the process group still holds the other end
		<-p.ended
	}
}

func (p *Process) setCause(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cause == nil {
		p.cause = cause
	}
}

func (p *Process) endedBy() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cause
}

// prefixWriter keeps the first bytes written to it, where a crash states its cause.
type prefixWriter []byte

func (w *prefixWriter) Write(data []byte) (int, error) {
	*w = append(*w, data[:min(len(data), stderrLimit-len(*w))]...)
	return len(data), nil
}
