//go:build !unix

package rerun

import "os"

// narrowPipe is a plain one here, so a watcher may finish after the process that it watched.
func narrowPipe() (r, w *os.File, err error) { return os.Pipe() }
