//go:build !linux

package job

import "os"

// Only Linux records. Elsewhere a recording can be read, and no more.

var forwarded = []os.Signal{os.Interrupt}

func reachedByTerminal(os.Signal) bool { return true }

func (r *run) stop() {}

func suspended(int) bool { return false }
