//go:build !unix

package worker

import (
	"os"
	"os/exec"
)

// The collector frees an abandoned chunk once no provider points into it.
func mapMemory(size int) ([]byte, error) { return make([]byte, size), nil }

func dropPages([]byte) {}

func isolate(*exec.Cmd) {}

func killTree(p *os.Process) { _ = p.Kill() } // fails only if it is dead
