package sim_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// reader gets at least one entry.
type reader func(context.Context, ofi.Endpoint, []ofi.Entry) (int, error)

func blocking(ctx context.Context, ep ofi.Endpoint, out []ofi.Entry) (int, error) {
	return ep.Read(ctx, out)
}

func polling(ctx context.Context, ep ofi.Endpoint, out []ofi.Entry) (int, error) {
	for ctx.Err() == nil {
		if n, err := ep.Poll(out); n > 0 || err != nil {
			return n, err
		}
		runtime.Gosched()
	}
	return 0, ctx.Err()
}

const recordSize = 8

// produce sends count numbers from first on, each on a credit, and reads their entries.
func produce(ctx context.Context, ep ofi.Endpoint, read reader, first, count int) error {
	window := ep.Config().TxSize
	entries := make([]ofi.Entry, window)
	for sent, ended := 0, 0; ended < count; {
		for ; sent < count && sent-ended < window; sent++ {
			if err := ep.Wait(ctx, "server", ofi.Credits{Tx: ofi.Some(1)}); err != nil {
				return err
			}
			record := binary.LittleEndian.AppendUint64(nil, uint64(first+sent))
			if err := ep.Send(record, ofi.Send{To: "server", Context: ofi.Context(sent + 1), Level: ofi.LevelTransmit}); err != nil {
				return err
			}
		}
		n, err := read(ctx, ep, entries)
		if err != nil {
			return err
		}
		ended += n
	}
	return ep.Close()
}

// consume receives count numbers into two multi-receive buffers, and returns how often it saw each.
func consume(ctx context.Context, ep ofi.Endpoint, read reader, count int) (map[uint64]int, error) {
	var buffers [2][256]byte
	post := func(i ofi.Context) error {
		if err := ep.Wait(ctx, "", ofi.Credits{Rx: ofi.Some(1)}); err != nil {
			return err
		}
		return ep.Recv(buffers[i-1][:], ofi.Recv{Context: i, Multi: true})
	}
	seen, entries := map[uint64]int{}, make([]ofi.Entry, 8)
	err := errors.Join(post(1), post(2))
	for count > 0 && err == nil {
		var n int
		n, err = read(ctx, ep, entries)
		for _, entry := range entries[:n] {
			if entry.Err != ofi.OK {
				return nil, entry.Err
			}
			if entry.Kind == ofi.EntryRecv {
				seen[binary.LittleEndian.Uint64(buffers[entry.Context-1][entry.Offset.Value:])]++
				count--
			}
			if entry.Release || entry.Kind == ofi.EntryRelease {
				err = errors.Join(err, post(entry.Context))
			}
		}
	}
	return seen, err
}

// stream has two clients send count numbers each to a server, all on goroutines of their own.
func stream(t testing.TB, provider ofi.Provider, read reader, count int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	config := ofi.Config{TxSize: 8, MinMultiRecv: recordSize}
	server, err := provider.Open("server", config)
	require.NoError(t, err)
	var clients sync.WaitGroup
	for i, name := range []ofi.Addr{"first", "second"} {
		client, err := provider.Open(name, config)
		require.NoError(t, err)
		clients.Go(func() { assert.NoError(t, produce(ctx, client, read, i*count, count)) })
	}
	seen, err := consume(ctx, server, read, 2*count)
	clients.Wait()
	require.NoError(t, err)
	for i := range uint64(2 * count) {
		require.Equal(t, 1, seen[i], "number %d", i)
	}
}

func TestACorrectApplicationFinishes(t *testing.T) {
	for style, read := range map[string]reader{"blocking": blocking, "polling": polling} {
		t.Run(style, func(t *testing.T) {
			inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
				profile, err := refmodel.ProfileNamed(name)
				require.NoError(t, err)
				for seed := range uint64(30) {
					stream(t, sim.New(profile, seed), read, 20)
				}
				stream(t, sim.New(profile, 30), read, 1000)
			})
		})
	}
}

func TestARecordedApplicationPassesTheChecker(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
		profile, err := refmodel.ProfileNamed(name)
		require.NoError(t, err)
		for seed := range uint64(10) {
			recorder, err := history.NewRecorder(sim.New(profile, seed), t.TempDir())
			require.NoError(t, err)
			stream(t, recorder, blocking, 20)
			require.NoError(t, recorder.Close())
			h, err := recorder.History()
			require.NoError(t, err)
			h.Profile = name
			requireLegal(t, h, fmt.Sprint("seed ", seed))
		}
	})
}

func BenchmarkStreamOf2000(b *testing.B) {
	for seed := uint64(0); b.Loop(); seed++ {
		stream(b, sim.New(refmodel.Strict(), seed), blocking, 1000)
	}
}
