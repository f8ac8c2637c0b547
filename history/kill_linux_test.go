package history_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

const echoDirVariable = "OFISPEC_TEST_ECHO_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(echoDirVariable); dir != "" {
		log.Fatal(echo(dir))
	}
	goleak.VerifyTestMain(m)
}

func recordTransport(dir string, name ofi.Addr) (*history.Recorder, ofi.Endpoint, error) {
	provider, err := impl.New(impl.Options{Dir: dir})
	if err != nil {
		return nil, nil, err
	}
	recorder, err := history.NewRecorder(provider, filepath.Join(dir, "recording"))
	if err != nil {
		return nil, nil, err
	}
	ep, err := recorder.Open(name, ofi.Config{})
	return recorder, ep, err
}

// echo returns each message to its sender until it is killed.
func echo(dir string) error {
	_, ep, err := recordTransport(dir, "echo")
	if err != nil {
		return err
	}
	fmt.Println("ready")
	buf, entries := make([]byte, 8), make([]ofi.Entry, 1)
	for err == nil {
		if err = ep.Recv(buf, ofi.Recv{Context: 1}); err != nil {
			break
		}
		if _, err = ep.Read(context.Background(), entries); err == nil {
			err = ep.Send(buf, ofi.Send{To: entries[0].Source, Inject: true, Quiet: true})
		}
	}
	return err
}

type echoRun struct {
	*history.Recorder
	client ofi.Endpoint
	child  *exec.Cmd
}

func startEcho(t *testing.T) echoRun {
	dir := t.TempDir()
	recorder, client, err := recordTransport(dir, "client")
	require.NoError(t, err)
	t.Cleanup(func() { recorder.Close() })

	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), echoDirVariable+"="+dir), os.Stderr
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() })
	require.True(t, bufio.NewScanner(stdout).Scan())
	return echoRun{recorder, client, child}
}

func (r echoRun) kill() error {
	err := r.child.Process.Kill()
	_ = r.child.Wait() // it reports the signal
	return err
}

func (r echoRun) roundTrip(ctx context.Context, n uint64) error {
	err := errors.Join(
		r.client.Recv(make([]byte, 8), ofi.Recv{Context: 1}),
		r.client.Send(binary.BigEndian.AppendUint64(nil, n), ofi.Send{To: "echo", Inject: true, Quiet: true}))
	if err == nil {
		_, err = r.client.Read(ctx, make([]ofi.Entry, 1))
	}
	return err
}

func TestKillInACall(t *testing.T) {
	r := startEcho(t)
	require.NoError(t, r.roundTrip(t.Context(), 1))
	lastCall := func(h *history.History) (last history.Call) {
		for _, c := range h.Calls {
			if c.Endpoint == "echo" && c.Op != history.Crash {
				last = c
			}
		}
		return last
	}
	for asleep := false; !asleep; {
		h := judged(t, r.Recorder)
		asleep = lastCall(h).Op == history.Read && lastCall(h).Unreturned && len(callsOf(h, history.Send)) == 2
	}
	require.NoError(t, r.Crash(r.kill, "echo"))

	h := judged(t, r.Recorder)
	assert.ElementsMatch(t, []history.MsgID{1, 2}, received(h))
	assert.Equal(t, history.Read, lastCall(h).Op)
	assert.True(t, lastCall(h).Unreturned)
	assert.Len(t, callsOf(h, history.Crash), 1)
}

// The kill lands anywhere in the child's loop, and every other one is not announced.
func TestKillAtFullSpeed(t *testing.T) {
	for round := range 12 {
		r := startEcho(t)
		ctx, stop := context.WithCancel(t.Context())
		underWay := make(chan struct{})
		var client sync.WaitGroup
		var echoes int
		client.Go(func() {
			for r.roundTrip(ctx, uint64(echoes)) == nil {
				if echoes++; echoes == 20 {
					close(underWay)
				}
			}
		})
		<-underWay
		judged(t, r.Recorder) // a snapshot of a running system is a history too
		if round%2 == 0 {
			require.NoError(t, r.Crash(r.kill, "echo"))
		} else {
			require.NoError(t, r.kill())
		}
		stop()
		client.Wait()

		h := judged(t, r.Recorder)
		var replies int
		for _, c := range callsOf(h, history.Send) {
			if c.Endpoint == "echo" {
				replies++
			}
		}
		assert.GreaterOrEqual(t, replies, echoes)
		assert.NotContains(t, received(h), history.MsgID(0))
		assert.Len(t, callsOf(h, history.Crash), 1)
	}
}
