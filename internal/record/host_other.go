//go:build !linux

package record

import (
	"os"
	"strconv"
	"time"
)

// Only Linux gives the standard library a clock that processes share, so
// elsewhere a recording is that of one process.
var (
	clockName = "process" + strconv.Itoa(os.Getpid())
	epoch     = time.Now()
)

func now() int64 { return 1 + int64(time.Since(epoch)) }

func hold(*os.File) error { return nil }

func isHeld(*os.File) (bool, error) { return true, nil }
