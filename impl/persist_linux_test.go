package impl_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

func (w *world) expectRecovered(want ...ofi.Recovered) {
	w.t.Helper()
	got, err := w.Recover("B")
	require.NoError(w.t, err)
	require.Equal(w.t, want, got)
}

func kept(context ofi.Context, data string) ofi.Recovered {
	return ofi.Recovered{Context: context, Source: "A", Data: []byte(data)}
}

func TestRecoverReturnsExactlyTheWholeUntouchedMessages(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{})
	memory := b.alloc(100, ofi.PersistentMemory)
	post := func(context ofi.Context, from, to int) {
		require.NoError(t, b.Recv(memory[from:to], ofi.Recv{Context: context, Persistent: true}))
	}
	deliver := func(context ofi.Context, from, to int, data string) {
		post(context, from, to)
		a.send([]byte(data), quiet)
		b.entry()
	}
	deliver(1, 90, 100, "kept")
	deliver(2, 0, 10, "reposted")
	deliver(3, 10, 20, "written")
	deliver(4, 20, 22, "truncated")
	deliver(5, 30, 40, "")
	deliver(6, 40, 50, "")
	deliver(7, 50, 55, "exact")
	deliver(8, 55, 55, "")
	post(9, 7, 10)
	post(10, 40, 50)
	post(11, 55, 90)
	memory[12]++
	w.expectRecovered()
	require.NoError(t, w.Discard("B"))
	require.ErrorIs(t, b.Free(memory), ofi.ErrInvalid)
	require.NoError(t, b.Close())
	w.expectRecovered(kept(1, "kept"), kept(5, ""), kept(7, "exact"), kept(8, ""))
	require.NoError(t, w.Discard("B"))
	w.expectRecovered()
	require.Equal(t, []string{"A.ep"}, w.files())
}

func TestTheJournalGrowsAndOutlastsSuccessors(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a := w.endpoint("A", ofi.Config{})
	var want []ofi.Recovered
	for owner := range ofi.Context(3) {
		b := w.endpoint("B", ofi.Config{})
		memory := b.alloc(1000, ofi.PersistentMemory)
		for range 2 { // the second pass replaces the first
			require.NoError(t, b.Recv(memory, ofi.Recv{Context: owner, Multi: true, Persistent: true}))
			for i := range byte(200) {
				a.send(payload(5, i), quiet)
				b.entry()
			}
		}
		for i := range byte(200) {
			want = append(want, kept(owner, string(payload(5, i))))
		}
		require.NoError(t, b.Close())
	}
	w.expectRecovered(want...)
}

// The fixture was written by the first release. Never write it again: add one for each new version.
func TestAVersion1StoreStillOpens(t *testing.T) {
	packed, err := os.ReadFile("testdata/store-v1.gz")
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	file, err := io.ReadAll(reader)
	require.NoError(t, err)

	w := newWorld(t, impl.Options{})
	stores := filepath.Join(w.dir, "B.keep")
	require.NoError(t, os.Mkdir(stores, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(stores, "1.1"), file, 0o600))
	third := kept(2, "tagged")
	third.Tag = ofi.Some[uint64](0xfeed)
	want := []ofi.Recovered{kept(1, "first"), kept(1, ""), third}
	w.expectRecovered(want...)

	// A store that cannot be read is reported, and hides no other.
	for cause, other := range map[string][]byte{
		"layout version: 2": append([]byte("ofi.keep\x02"), file[9:]...),
		"cannot hold":       file[:5000],
		"does not begin":    nil,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(stores, "1.2"), other, 0o600))
		got, err := w.Recover("B")
		require.ErrorContains(t, err, cause)
		require.Equal(t, want, got)
	}
}
