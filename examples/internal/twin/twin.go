// Package twin runs an example as two processes, a client and a server, by
// starting the same program a second time.
package twin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

const dirVariable = "OFISPEC_EXAMPLE_DIR"

// Side is what each of the two processes starts with.
type Side struct {
	ofi.Endpoint
	Provider *impl.Provider
	// Dir is shared by both, and deleted at the end.
	Dir string
	// KillServer sends SIGKILL, and waits for the death. Only the client has it.
	KillServer func() error
}

// Program is the two halves of an example. Their endpoints are named "server" and "client".
type Program struct {
	Options impl.Options
	Config  ofi.Config
	// Server runs until it is done or ctx ends, which it does once Client returns.
	Server, Client func(ctx context.Context, side Side) error
}

// IsServer says whether this is the second process.
func IsServer() bool { return os.Getenv(dirVariable) != "" }

// Main runs the half that falls to this process. The server's output follows the client's.
func (p Program) Main() {
	run := p.runClient
	if IsServer() {
		run = p.runServer
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func (p Program) open(dir string, name ofi.Addr) (side Side, err error) {
	p.Options.Dir, side.Dir = dir, dir
	if side.Provider, err = impl.New(p.Options); err == nil {
		side.Endpoint, err = side.Provider.Open(name, p.Config)
	}
	return side, err
}

func (p Program) runServer() error {
	side, err := p.open(os.Getenv(dirVariable), "server")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when the client does, however it does
		cancel()
	}()
	fmt.Println("ready")
	if err := p.Server(ctx, side); err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	return side.Close()
}

func (p Program) runClient() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "ofispec-example-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	side, err := p.open(dir, "client")
	if err != nil {
		return err
	}

	server := exec.Command(os.Args[0])
	server.Env, server.Stderr = append(os.Environ(), dirVariable+"="+dir), os.Stderr
	stdin, inErr := server.StdinPipe()
	stdout, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		return err
	}
	output := bufio.NewReader(stdout)
	if _, err := output.ReadString('\n'); err != nil {
		return fmt.Errorf("the server did not start: %w", server.Wait())
	}
	side.KillServer = func() error {
		err := server.Process.Kill()
		_ = server.Wait() // it reports the signal
		return err
	}

	err = errors.Join(p.Client(ctx, side), side.Close())
	if server.ProcessState != nil {
		return err
	}
	stdin.Close()
	_, copyErr := io.Copy(os.Stdout, output)
	return errors.Join(err, copyErr, server.Wait())
}

// Next waits for one entry, which may report a failure.
func (s Side) Next(ctx context.Context) (ofi.Entry, error) {
	var entries [1]ofi.Entry
	_, err := s.Read(ctx, entries[:])
	return entries[0], err
}

// NextOK waits for one entry, and turns a failure into an error.
func (s Side) NextOK(ctx context.Context) (ofi.Entry, error) {
	entry, err := s.Next(ctx)
	if err == nil && entry.Err != ofi.OK {
		err = entry.Err
	}
	return entry, err
}
