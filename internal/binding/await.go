//go:build libfabric

package binding

import (
	"context"
	"fmt"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

const pollInterval = 200 * time.Microsecond

// Await polls for what cannot be slept on. It looks once even if ctx has ended.
func Await(ctx context.Context, look func() (done bool, err error)) error {
	for {
		if done, err := look(); done || err != nil {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ofi.ErrTimeout, ctx.Err())
	case <-time.After(pollInterval):
		return nil
	}
}
