//go:build libfabric

package libfabric

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// The shm provider keeps a file for each endpoint here, which SIGKILL leaves behind.
const shmDir = "/dev/shm"

const regionFormat = "ofispec-libfabric-%d"

// regionPrefix starts the name of each file of that process.
func regionPrefix(pid int) string { return fmt.Sprintf(regionFormat, pid) }

// removeDeadRegions deletes the files that were ours, and whose process is gone.
func removeDeadRegions(dir string) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		var pid int
		if _, err := fmt.Sscanf(file.Name(), regionFormat+":", &pid); err != nil || pid <= 0 {
			continue
		}
		if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.Remove(filepath.Join(dir, file.Name())) // another worker may have been first
		}
	}
}
