//go:build !linux

package host

import (
	"fmt"
	"runtime"

	"github.com/ofispec/ofispec/ofi"
)

// Open fails: only Linux has what the transport needs.
func Open(string) (Host, error) {
	return nil, fmt.Errorf("%w: the shared-memory transport needs Linux, and this is %s", ofi.ErrUnsupported, runtime.GOOS)
}
