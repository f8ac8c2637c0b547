package refmodel_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/refmodel"
)

func TestAVersionChoosesItsPages(t *testing.T) {
	for old, versions := range map[bool][]string{
		true:  {"1", "1.x", "1.17", "v1.17.0-3", "1.17.0rc1", "libfabric 1.17", "libfabric-1.22.0", "2.0", "v2.0.0", "libfabric 2.0.1"},
		false: {"", "main", "2", "2.1", "2.1.0rc1", "2.10", "libfabric 2.1.0", "libfabric1 2.6", "11.0", "12.0"},
	} {
		for _, version := range versions {
			p, err := refmodel.ProfileOf(history.Libfabric, version)
			require.NoError(t, err)
			require.Equal(t, [2]bool{old, old}, [2]bool{p.TruncationDisables, p.GoneIsSilent}, version)
		}
	}
}
