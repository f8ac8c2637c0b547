package impl_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const roleVariable = "OFISPEC_TEST_ROLE"

// roles are what this binary does when a test starts it as a child.
var roles = map[string]func(ofi.Endpoint, ofi.Addr){
	"idle": idle, "keeper": keeper, "sender": sender, "everyone": everyone,
	"lender": lender, "writer": writer, "adder": adder, "archivist": archivist, "ancestor": ancestor,
}

func TestMain(m *testing.M) {
	role := roles[os.Getenv(roleVariable)]
	if role == nil {
		goleak.VerifyTestMain(m)
	}
	name := ofi.Addr(os.Args[2])
	ep := must(must(impl.New(impl.Options{Dir: os.Args[1], SendTimeout: patience})).Open(name, oneSided))
	role(ep, name)
	check(ep.Close())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// ready tells the test that the child is set up, and waits for its go-ahead.
func ready() {
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func readForever(ep ofi.Endpoint) {
	for {
		must(ep.Read(context.Background(), make([]ofi.Entry, 1)))
	}
}

// idle posts one receive and sleeps in Read.
func idle(ep ofi.Endpoint, _ ofi.Addr) {
	check(ep.Recv(nil, ofi.Recv{}))
	must(ep.(ofi.Allocator).Alloc(1, ofi.SharedMemory))
	ready()
	readForever(ep)
}

// keeper receives into persistent memory.
func keeper(ep ofi.Endpoint, _ ofi.Addr) {
	memory := must(ep.(ofi.Allocator).Alloc(4*streamed, ofi.PersistentMemory))
	check(ep.Recv(memory, ofi.Recv{Context: 1, Multi: true, Persistent: true}))
	ready()
	readForever(ep)
}

// sender leaves B a message of each kind.
func sender(ep ofi.Endpoint, _ ofi.Addr) {
	for _, size := range []int{inline, streamed, eager} {
		check(ep.Send(payload(size, 1), ofi.Send{To: "B"}))
	}
	ready()
}

const crowd = 64

// everyone exchanges two messages, one of them streamed, with each other process of the crowd.
func everyone(ep ofi.Endpoint, name ofi.Addr) {
	const long = 20_000
	self := must(strconv.Atoi(string(name)))
	ready()
	buffers := make([][]byte, 2*(crowd-1))
	for i := range buffers {
		buffers[i] = make([]byte, long)
		check(ep.Recv(buffers[i], ofi.Recv{Context: ofi.Context(i)}))
		to := ofi.Addr(strconv.Itoa((self + 1 + i/2) % crowd))
		check(ep.Send(payload(max(inline, i%2*long), byte(self)), ofi.Send{To: to, Level: ofi.LevelMatch}))
	}
	bytesFrom, entries := map[ofi.Addr]int{}, make([]ofi.Entry, 16)
	for left := 2 * len(buffers); left > 0; {
		for _, entry := range entries[:must(ep.Read(context.Background(), entries))] {
			if left--; entry.Err != ofi.OK {
				panic(entry.Err)
			}
			if entry.Kind == ofi.EntryRecv {
				bytesFrom[entry.Source] += entry.Len
				if !bytes.Equal(buffers[entry.Context][:entry.Len], payload(entry.Len, byte(must(strconv.Atoi(string(entry.Source)))))) {
					panic("wrong bytes")
				}
			}
		}
	}
	if len(bytesFrom) != crowd-1 {
		panic(fmt.Sprint(bytesFrom))
	}
}

type child struct {
	*exec.Cmd
	t      testing.TB
	stdin  io.Closer
	stdout io.Reader
}

func (w *world) start(role string, name ofi.Addr) *child {
	w.t.Helper()
	cmd := exec.CommandContext(w.context(), "/proc/self/exe", w.dir, string(name))
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0"), os.Stderr
	c := &child{Cmd: cmd, t: w.t, stdin: must(cmd.StdinPipe()), stdout: must(cmd.StdoutPipe())}
	require.NoError(w.t, cmd.Start())
	w.t.Cleanup(c.kill)
	return c
}

func (c *child) awaitReady() *child {
	c.t.Helper()
	require.NoError(c.t, second(bufio.NewReader(c.stdout).ReadString('\n')))
	return c
}

func (c *child) proceed() *child {
	c.stdin.Close()
	return c
}

func (c *child) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

const confinedVariable = "OFISPEC_TEST_CONFINED"

// confined reports whether this is the process to run a test in. If not, it runs
// the test in a child with the given attributes, and passes on the result.
func confined(t *testing.T, attributes *syscall.SysProcAttr) bool {
	t.Helper()
	if os.Getenv(confinedVariable) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env, cmd.Dir, cmd.SysProcAttr = append(os.Environ(), confinedVariable+"=1", "GORACE=atexit_sleep_ms=0"), "/", attributes
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran || bytes.Contains(out, []byte("--- SKIP")) {
		t.Skipf("this system does not allow it: %v %s", err, out)
	}
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false
}
