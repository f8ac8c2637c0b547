package hook

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var sanitize = flag.String("sanitize", "", "build the hook and its test programs with this -fsanitize, such as address,undefined or thread")

const (
	rxm     = "tcp;ofi_rxm"
	shm     = "shm"
	sockets = "sockets"
)

var providers = []string{rxm, shm, sockets}

// work holds what is built once for all tests.
var work string

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	if work, err = os.MkdirTemp("", "hook"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(work)
	if *sanitize != "" {
		os.Setenv("CFLAGS", os.Getenv("CFLAGS")+" -fno-sanitize-recover=all -fsanitize="+*sanitize)
		library = perturbing // it has all of the other, and takes as long to build
	}
	m.Run()
}

var (
	hasTools = sync.OnceValue(func() bool {
		cc, err := compiler(context.Background())
		return err == nil && hasHeader(context.Background(), cc, "rdma/fabric.h")
	})
	library   = sync.OnceValues(func() (string, error) { return Build(context.Background(), work) })
	scenarios = sync.OnceValues(func() (string, error) { return link("scenarios", "scenarios.c", libfabric...) })
)

// libfabric links a program with it, and makes it start sooner.
var libfabric = []string{"testdata/nokallsyms.c", "-lfabric", "-ldl"}

// link builds a program of testdata.
func link(name, source string, libraries ...string) (string, error) {
	cc, err := compiler(context.Background())
	if err != nil {
		return "", err
	}
	program := filepath.Join(work, name)
	out, err := exec.Command(cc[0], slices.Concat(cc[1:], []string{"-O1", "testdata/" + source, "-o", program}, libraries)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return program, nil
}

func needTools(t *testing.T) {
	t.Helper()
	if !hasTools() {
		require.Empty(t, *sanitize, "needs a C compiler and libfabric's headers")
		t.Skip("needs a C compiler and libfabric's headers")
	}
}

func built(t *testing.T, build func() (string, error)) string {
	t.Helper()
	needTools(t)
	path, err := build()
	require.NoError(t, err)
	return path
}

// A job is one run of a program under the hook.
type job struct {
	*exec.Cmd
	t      *testing.T
	dir    string
	stderr bytes.Buffer
}

func newJob(t *testing.T, payloads Payloads, program string, args ...string) *job {
	t.Helper()
	return newJobWith(t, Settings{Library: built(t, library), Payloads: payloads}, program, args...)
}

func newJobWith(t *testing.T, settings Settings, program string, args ...string) *job {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	j := &job{Cmd: exec.CommandContext(ctx, program, args...), t: t, dir: t.TempDir()}
	settings.Dir = j.dir
	j.Env = slices.Concat(os.Environ(), settings.Environ(os.Getenv), []string{
		// Debian's libfabric loads a library that would catch signals, and leave files behind.
		"IPATH_NO_BACKTRACE=1",
		// rxm takes longer to clear its buffers than most scenarios take to run.
		"FI_OFI_RXM_BUFFER_SIZE=1024",
		// libfabric 1.17 unlocks a mutex that it does not hold as it exits, and races with its own threads.
		"TSAN_OPTIONS=halt_on_error=1 die_after_fork=0 report_mutex_bugs=0 ignore_noninstrumented_modules=1",
	})
	j.Stderr, j.SysProcAttr = &j.stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return j
}

func scenario(t *testing.T, provider, name string, number int) *job {
	t.Helper()
	return newJob(t, Sampled, built(t, scenarios), provider, name, strconv.Itoa(number))
}

// run returns the log of a job that must succeed, and write one.
func (j *job) run() *recording {
	j.t.Helper()
	err := j.Run()
	require.NoError(j.t, err, j.stderr.String())
	return j.log()
}

func (j *job) requireKilled(err error) {
	j.t.Helper()
	require.Error(j.t, err)
	require.Equal(j.t, syscall.SIGKILL, j.ProcessState.Sys().(syscall.WaitStatus).Signal(), j.stderr.String())
}

func (j *job) paths() []string {
	paths, _ := filepath.Glob(filepath.Join(j.dir, "*"+Extension))
	return paths
}

func (j *job) log() *recording {
	j.t.Helper()
	require.Len(j.t, j.paths(), 1)
	return load(j.t, j.paths()[0])
}

// A recording is a whole log in memory.
type recording struct {
	*Log
	records []Record
	byPost  map[uint64][]Entry
}

func load(t *testing.T, path string) *recording {
	t.Helper()
	b, err := os.ReadFile(path)
	require.NoError(t, err)
	l, records, err := readAll(b)
	require.NoError(t, err)
	r := &recording{l, records, map[uint64][]Entry{}}
	for _, read := range calls[*Read](r) {
		for _, e := range read.Entries {
			r.byPost[e.Post] = append(r.byPost[e.Post], e)
		}
	}
	return r
}

// calls returns the records of one type, of the functions if any are given.
func calls[R Record](r *recording, functions ...Function) (found []R) {
	for _, record := range r.records {
		if c, ok := record.(R); ok && (functions == nil || slices.Contains(functions, c.Base().Function)) {
			found = append(found, c)
		}
	}
	return found
}

// accepted returns the posts that the provider took, of the functions that pass.
func (r *recording) accepted(pass func(Function) bool) []*Post {
	return slices.DeleteFunc(calls[*Post](r), func(p *Post) bool { return p.Result != 0 || !pass(p.Function) })
}

func (r *recording) sends() []*Post    { return r.accepted(Function.Sends) }
func (r *recording) receives() []*Post { return r.accepted(Function.Receives) }

// entries returns those that name a post, or with 0 those that name none.
func (r *recording) entries(post uint64) []Entry { return r.byPost[post] }

func (r *recording) entry(t *testing.T, p *Post) Entry {
	t.Helper()
	found := r.entries(p.ID)
	require.Len(t, found, 1, "entries of %+v", p)
	return found[0]
}

// requireDelivered checks that each send came, in order, to a receive with the same bytes.
func (r *recording) requireDelivered(t *testing.T, count int) {
	t.Helper()
	sends, receives := r.sends(), r.receives()
	require.Len(t, sends, count)
	require.Len(t, receives, count)
	for i, send := range sends {
		require.Equal(t, Taken, send.Digest.State)
		require.Equal(t, send.Digest, r.entry(t, receives[i]).Digest)
	}
}

func eachProvider(t *testing.T, test func(t *testing.T, provider string)) {
	for _, provider := range providers {
		t.Run(provider, func(t *testing.T) { test(t, provider) })
	}
}
