package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The peers' tools listen on every interface, so they run only where there is none but lo.

// isolated reports whether this process's network has only a loopback interface, and brings that up.
func isolated() bool {
	interfaces, err := net.Interfaces()
	if err != nil || len(interfaces) != 1 || interfaces[0].Flags&net.FlagLoopback == 0 {
		return false
	}
	return interfaces[0].Flags&net.FlagUp != 0 || bringUp(interfaces[0].Name) == nil
}

func bringUp(name string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// ownNetwork gives a child a new network namespace. A user namespace makes that possible for any user.
func ownNetwork() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
}

func listening(port int) bool {
	sockets, _ := os.ReadFile("/proc/self/net/tcp")
	return strings.Contains(string(sockets), fmt.Sprintf(":%04X 00000000:0000 0A", port))
}

// peer is another transport's benchmark tool.
type peer struct {
	tool string
	env  []string
}

const (
	installLibfabric = "install Debian's libfabric-bin, and for 2.6 give --libfabric-lib the lib directory of conda-forge's libfabric"
	installUCX       = "install conda-forge's ucx, and put its bin directory on PATH or give --ucx-perftest"
)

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
		find("ucx", b.UCXPerftest, installUCX, []string{"UCX_TLS=posix,self"}, "ucx_info", "-v", "Library version: ")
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
func (b *bench) iterations(nanoseconds int) string {
	return strconv.Itoa(max(100, int(b.Duration)/nanoseconds))
}

// fiPingpong returns libfabric's nanoseconds one way.
func (b *bench) fiPingpong(ctx context.Context, p *peer, size int) (float64, error) {
	const megabytesPerSecond = 5 // the column with the most digits
	args := func(more ...string) []string {
		// The tool has no warm-up, so it runs for longer than ours does.
		return append([]string{"-p", "shm", "-e", "rdm", "-S", strconv.Itoa(size), "-I", b.iterations(300 + size/8)}, more...)
	}
	port := strconv.Itoa(b.port)
	rate, err := b.runPeer(ctx, p, args("-B", port), args("-P", port, "127.0.0.1"), megabytesPerSecond)
	return float64(size) / rate * 1e3, err
}

// ucxPerftest returns UCX's nanoseconds for each 8 B message of a test.
func (b *bench) ucxPerftest(ctx context.Context, p *peer, test string, estimate int) (float64, error) {
	const overallMessageRate = 7
	port := strconv.Itoa(b.port)
	client := []string{"127.0.0.1", "-p", port, "-t", test, "-s", "8", "-n", b.iterations(estimate), "-f", "-v"}
	rate, err := b.runPeer(ctx, p, []string{"-p", port}, client, overallMessageRate)
	return 1e9 / rate, err
}
