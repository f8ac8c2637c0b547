package selftest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/ofispec/ofispec/linearizability"
)

func TestMain(m *testing.M) {
	ServeIfWorker()
	goleak.VerifyTestMain(m)
}

func TestVerifyCountsWhatItRan(t *testing.T) {
	done := 0
	summary, err := Verify(t.Context(), Options{Seed: 1, Budget: 500 * time.Millisecond, Progress: func(n int) { done = n }})
	require.NoError(t, err)
	for _, failed := range summary.Failed {
		t.Error(failed.Describe())
	}
	assert.Equal(t, linearizability.OK, summary.Verdict)
	assert.Equal(t, done, summary.Histories)
	assert.Greater(t, summary.Calls, summary.Histories)
}

func TestVerifyNeedsABound(t *testing.T) {
	_, err := Verify(t.Context(), Options{})
	assert.Error(t, err)
}
