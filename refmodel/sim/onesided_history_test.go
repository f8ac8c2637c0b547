package sim_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/refmodel"
)

func recordMayhem(t *testing.T, profile refmodel.Profile, seed uint64) *history.History {
	m := newMayhem(t, profile, seed)
	var err error
	m.recorder, err = history.NewRecorder(m.provider, t.TempDir())
	require.NoError(t, err)
	defer func() { _ = m.recorder.Close() }() // a close may time out
	m.run(m.recorder, func() {})
	h, err := m.recorder.History()
	require.NoError(t, err)
	return h
}

func TestOneSidedHistoriesPassTheChecker(t *testing.T) {
	for seed := range *seeds / 8 {
		for name, profile := range map[string]refmodel.Profile{"strict": refmodel.Strict(), "libfabric": refmodel.Libfabric(), "older": olderPages()} {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) { requireLegal(t, recordMayhem(t, profile, seed), "the run") })
		}
	}
}
