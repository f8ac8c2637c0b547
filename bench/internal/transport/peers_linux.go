package transport

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// peer is another transport's benchmark tool.
type peer struct {
	tool string
	env  []string
}

const (
	installLibfabric = "install Debian's libfabric-bin, and for 2.6 give --libfabric-lib the lib directory of conda-forge's libfabric"
	installUCX       = "install conda-forge's ucx, and put its bin directory on PATH or give --ucx-perftest"
)

// ucxQuickStart has UCX hook mmap by relocation. By default it patches libc, which keeps
// each process waiting for 0.4 s, and that is time enough for the CPUs to be moved.
const ucxQuickStart = "UCX_MEM_MMAP_HOOK_MODE=reloc"

// findPeers returns the peers that can run, and notes in the report their versions or why they cannot.
func (b *bench) findPeers(ctx context.Context, r *Report) (libfabric, ucx *peer) {
	var libraryPath []string
	if b.LibfabricLib != "" {
		libraryPath = []string{"LD_LIBRARY_PATH=" + b.LibfabricLib}
	}
	find := func(name, tool, install string, env []string, versionTool string, versionFlag, versionPrefix string) *peer {
		path, err := exec.LookPath(tool)
		if err != nil {
			r.Missing = append(r.Missing, fmt.Sprintf("%s: %v; %s", name, err, install))
			return nil
		}
		if !isolated() {
			r.Missing = append(r.Missing, name+": it runs only in a network namespace of its own, and none could be made")
			return nil
		}
		sibling := path[:strings.LastIndexByte(path, '/')+1] + versionTool
		out, _ := runPinned(ctx, b.cpus[0], []string{sibling, versionFlag}, env)
		r.Versions[name] = "unknown"
		if match := regexp.MustCompile(versionPrefix + `([\d.]+)`).FindSubmatch(out); match != nil {
			r.Versions[name] = string(match[1])
		}
		return &peer{path, env}
	}
	return find("libfabric", b.FiPingpong, installLibfabric, libraryPath, "fi_info", "--version", "libfabric: "),
		find("ucx", b.UCXPerftest, installUCX, []string{ucxQuickStart}, "ucx_info", "-v", "Library version: ")
}

// runPeer runs a tool's server and client, and returns a column of the last line of its table.
func (b *bench) runPeer(ctx context.Context, p *peer, server, client []string, column int) (float64, error) {
	port := b.port
	out, err := b.runPair(ctx, append([]string{p.tool}, server...), append([]string{p.tool}, client...), p.env,
		func() bool { return listening(port) })
	b.port++ // the last one lingers in TIME_WAIT
	if err != nil {
		return 0, err
	}
	table := strings.TrimSpace(string(out))
	fields := strings.Fields(strings.ReplaceAll(table[strings.LastIndexByte(table, '\n')+1:], ",", " "))
	if column < len(fields) {
		if figure, err := strconv.ParseFloat(fields[column], 64); err == nil && figure > 0 {
			return figure, nil
		}
	}
	return 0, errors.New("unexpected output from " + p.tool + ":\n" + table)
}

// iterations returns how many of something that takes about so many nanoseconds fill the duration.
func (b *bench) iterations(nanoseconds int) int {
	return max(10, int(b.Duration)/nanoseconds)
}

// roundTrip is a rough guess at a ping-pong's nanoseconds, since the tools count iterations and not time.
func roundTrip(size int) int { return 500 + size/5 }

// fiPingpong returns libfabric's nanoseconds one way.
func (b *bench) fiPingpong(ctx context.Context, size int) (float64, error) {
	const megabytesPerSecond = 5 // the column with the most digits
	// The tool has no warm-up, so it runs for twice as long as ours does.
	iterations := 2 * b.iterations(roundTrip(size))
	args := func(more ...string) []string {
		return append([]string{"-p", "shm", "-e", "rdm", "-S", strconv.Itoa(size), "-I", strconv.Itoa(iterations)}, more...)
	}
	port := strconv.Itoa(b.port)
	rate, err := b.runPeer(ctx, b.libfabric, args("-B", port), args("-P", port, "127.0.0.1"), megabytesPerSecond)
	return float64(size) / rate * 1e3, err
}

// ucxTest is one run of ucx_perftest.
type ucxTest struct {
	name string
	size int
	// guess is about how many nanoseconds an iteration takes.
	guess int
	// transports is the value of UCX_TLS.
	transports string
}

// ucxPerftest returns UCX's nanoseconds for each message of a test.
func (b *bench) ucxPerftest(ctx context.Context, t ucxTest) (float64, error) {
	const overallMessageRate = 7
	port, iterations := strconv.Itoa(b.port), b.iterations(t.guess)
	client := []string{
		"127.0.0.1", "-p", port, "-t", t.name, "-s", strconv.Itoa(t.size),
		"-n", strconv.Itoa(iterations), "-w", strconv.Itoa(iterations / 8), "-f", "-v",
	}
	if t.name == "ucp_put_lat" {
		client = append(client, "-o") // like ours, it then only watches its word, and makes no progress calls
	}
	p := &peer{b.ucx.tool, slices.Concat(b.ucx.env, []string{"UCX_TLS=" + t.transports})}
	rate, err := b.runPeer(ctx, p, []string{"-p", port}, client, overallMessageRate)
	return 1e9 / rate, err
}
