//go:build !linux

package impl_test

import (
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

func TestOtherSystemsAreUnsupported(t *testing.T) {
	_, err := impl.New(impl.Options{})
	require.ErrorIs(t, err, ofi.ErrUnsupported)
}
