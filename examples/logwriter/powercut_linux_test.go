package main

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/examples/internal/twin"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

// disk keeps only what an fsync has covered: a file's bytes, and the names in a directory.
type disk struct {
	mu    sync.Mutex
	bytes map[string]string
	names map[string]bool
}

func newDisk(t *testing.T) *disk {
	d, before := &disk{bytes: map[string]string{}, names: map[string]bool{}}, fsync
	t.Cleanup(func() { fsync = before })
	fsync = func(f *os.File) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		entries, _ := os.ReadDir(f.Name()) // none in a file
		for _, entry := range entries {
			d.names[filepath.Join(f.Name(), entry.Name())] = true
		}
		data, _ := os.ReadFile(f.Name()) // none in a directory
		d.bytes[f.Name()] = string(data)
		return nil
	}
	return d
}

// afterPowerCut returns what is left of a file in a new directory.
func (d *disk) afterPowerCut(path string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.names[path] || !d.names[filepath.Dir(path)] {
		return "no such file"
	}
	return d.bytes[path]
}

// committer looks at the disk at the moment of each commit.
type committer struct {
	ofi.Endpoint
	ofi.Allocator
	check func()
}

func (c committer) Commit(receipt ofi.Receipt) error {
	c.check()
	return c.Endpoint.Commit(receipt)
}

func openSides(t *testing.T) (serving, asking twin.Side) {
	dir := t.TempDir()
	provider, err := impl.New(impl.Options{Dir: dir})
	require.NoError(t, err)
	open := func(name ofi.Addr) twin.Side {
		ep, err := provider.Open(name, ofi.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { _ = ep.Close() })
		return twin.Side{Endpoint: ep, Provider: provider, Dir: dir}
	}
	return open("server"), open("client")
}

func TestACommittedRecordSurvivesAPowerCut(t *testing.T) {
	disk := newDisk(t)
	serving, asking := openSides(t)
	path, commits := logPath(serving), 0
	serving.Endpoint = committer{serving.Endpoint, serving.Endpoint.(ofi.Allocator), func() {
		commits++
		assert.Equal(t, "<record 1><record 2><record 3>", disk.afterPowerCut(path))
	}}

	ctx, stop := context.WithCancel(t.Context())
	written := make(chan error)
	go func() {
		err := write(ctx, asking, ofi.LevelCommit, 1, 2, 3)
		stop()
		written <- err
	}()
	err := server(ctx, serving)
	stop()
	require.NoError(t, <-written)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, groupSize, commits)
}

// store holds one record of a dead server, and looks at the disk when that is given up.
type store struct{ check func() }

func (store) Recover(ofi.Addr) ([]ofi.Recovered, error) {
	return []ofi.Recovered{{Data: []byte("<record 1>")}}, nil
}

func (s store) Discard(ofi.Addr) error {
	s.check()
	return nil
}

func TestARecoveredRecordIsOnDiskBeforeItIsDiscarded(t *testing.T) {
	disk, path, left := newDisk(t), filepath.Join(t.TempDir(), "log"), ""
	require.NoError(t, recoverLog(store{func() { left = disk.afterPowerCut(path) }}, path))
	assert.Equal(t, "<record 1>", left)
}
