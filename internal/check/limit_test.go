package check

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/budget"
)

func TestWorkThatIgnoresTheLimitIsLeftBehind(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var l limit
	require.False(t, l.within(budget.Budget{Context: ctx}, func() {
		cancel()
		<-t.Context().Done()
	}))
	require.Equal(t, "interrupted", *l.reason.Load())
}
