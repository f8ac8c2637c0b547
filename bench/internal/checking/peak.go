package checking

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// outputAndPeak runs cmd, and returns its standard output and its peak resident
// set in MiB, or 0 without /proc. It samples the kernel's high-water mark, since
// the figure in rusage starts from that of this process, which has held the history.
func outputAndPeak(cmd *exec.Cmd) (output []byte, peakMiB float64, err error) {
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, 0, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case err := <-done:
			return out.Bytes(), peakMiB, err
		case <-tick:
			peakMiB = max(peakMiB, highWaterMiB(cmd.Process.Pid))
		}
	}
}

func highWaterMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib float64
	if _, err := fmt.Sscan(string(rest), &kib); err != nil {
		return 0
	}
	return kib / 1024
}
