//go:build !unix

package rerun

import "os"

// onCrash has no shell to wait in here, so the command starts at once.
func onCrash(argv ...string) []string { return argv }

// narrowPipe is a plain one here, so a watcher may finish after the process that it watched.
func narrowPipe() (r, w *os.File, err error) { return os.Pipe() }
