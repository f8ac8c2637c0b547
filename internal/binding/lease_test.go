//go:build libfabric

package binding

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSweepRemovesOnlyWhatIsSurelyOursAndDead(t *testing.T) {
	dir := t.TempDir()
	create := func(name string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		return filepath.Join(dir, name)
	}
	live, dead := newLease(dir), newLease(dir)
	var (
		ofLive, ofDead     = create(live.name + ":0:0"), create(dead.name + ":0:0")
		unleased, stranger = create(leasePrefix + "other:0:0"), create("7:0:0")
		listed, mapped     = create("8:0:0"), create("8:0:1")
		reused             = create("8:0:2")
	)
	require.NoError(t, live.hold(nil))
	defer live.end()
	require.NoError(t, dead.hold([]byte("host\x00fi_shm://8:0:0\x00fi_shm://8:0:1\x00\x01fi_shm://8:0:2")))
	dead.end()

	// A process of another container has the same pid. It uses one file as it is, and replaces another.
	user, err := os.Open(mapped)
	require.NoError(t, err)
	require.NoError(t, os.Rename(create("new"), reused))

	sweep(dir)
	for _, path := range []string{ofLive, unleased, stranger, mapped, reused} {
		require.FileExists(t, path)
	}
	require.NoFileExists(t, ofDead)
	require.NoFileExists(t, listed)

	require.NoError(t, user.Close())
	sweep(dir)
	require.NoFileExists(t, mapped)
	require.NoFileExists(t, filepath.Join(dir, dead.name+leaseSuffix))
	require.FileExists(t, reused)
}
