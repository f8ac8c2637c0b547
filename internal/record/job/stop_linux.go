package job

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var forwarded = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// reachedByTerminal reports whether the command may have had this signal from the keyboard, as we have.
// A launcher would take a second one as the order to skip its cleanup.
func reachedByTerminal(sig os.Signal) bool {
	self, _ := statusOf(os.Getpid())
	return (sig == syscall.SIGINT || sig == syscall.SIGQUIT) && self.foreground == unix.Getpgrp()
}

// stop ends the job's processes on this host. It asks first.
func (r *run) stop() {
	members := r.members()
	for _, p := range members {
		_ = p.Signal(syscall.SIGTERM) // any of them may end at any time
	}
	running := func(p *os.Process) bool {
		s, ok := statusOf(p.Pid)
		return ok && s.state != 'Z'
	}
	for deadline := time.Now().Add(grace); slices.ContainsFunc(members, running) && time.Now().Before(deadline); {
		time.Sleep(lookEvery)
	}
	for _, p := range append(members, r.members()...) {
		_ = p.Kill()
		_ = p.Release()
	}
}

// members returns the command, its descendants, and the recorded processes, which may have been orphaned.
// Each is held by a pidfd, so that a reused id is never signaled.
func (r *run) members() (members []*os.Process) {
	var pids []int
	if r.command != nil && r.command.Signal(syscall.Signal(0)) == nil {
		pids = descendants(r.command.Pid)
	}
	for name, a := range r.look() {
		if a.Alive && !slices.Contains(pids, a.PID) && holds(a.PID, filepath.Join(r.Dir, name)) {
			pids = append(pids, a.PID)
		}
	}
	for _, pid := range pids {
		if p, err := os.FindProcess(pid); err == nil {
			members = append(members, p)
		}
	}
	return members
}

// descendants returns root and all below it.
func descendants(root int) []int {
	children := map[int][]int{}
	files, _ := os.ReadDir("/proc")
	for _, f := range files {
		if pid, err := strconv.Atoi(f.Name()); err == nil {
			s, _ := statusOf(pid)
			children[s.parent] = append(children[s.parent], pid)
		}
	}
	family := []int{root}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i])
	}
	return family
}

// holds reports whether a process has the file open. The pid in a log may be of another host or namespace.
func holds(pid int, path string) bool {
	want, err := os.Stat(path)
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return err == nil && slices.ContainsFunc(open, func(fd string) bool {
		got, err := os.Stat(fd)
		return err == nil && os.SameFile(got, want)
	})
}

// suspended reports whether a signal or a debugger holds a process still.
func suspended(pid int) bool {
	s, _ := statusOf(pid)
	return s.state == 'T' || s.state == 't'
}

type status struct {
	state              rune
	parent, foreground int
}

func statusOf(pid int) (s status, ok bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := text[bytes.LastIndexByte(text, ')')+1:]
	var group, session, terminal int
	_, err := fmt.Sscanf(string(afterName), " %c %d %d %d %d %d", &s.state, &s.parent, &group, &session, &terminal, &s.foreground)
	return s, err == nil
}
