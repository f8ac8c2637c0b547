package impl_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/stretchr/testify/require"
)

// doze lets a blocking call finish spinning. A test holds whether or not it has.
func doze() { time.Sleep(2 * time.Millisecond) }

func TestSleepersWake(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{TxSize: 1, RxSize: 1})
	ctx := w.context()
	read := func(e *endpoint) func() error {
		return inBackground(func() error { return second(e.Read(ctx, make([]ofi.Entry, 1))) })
	}
	for range 10 {
		// By a peer's message, and by a receive that another goroutine posts.
		reading := read(b)
		doze()
		a.send(nil, quiet)
		waiting := inBackground(func() error { return a.Wait(ctx, "", ofi.Credits{Tx: ofi.Some(1)}) })
		doze()
		b.recv(0, ofi.Recv{})
		require.NoError(t, reading())
		require.NoError(t, waiting())

		// By a commit, for a send posted after the reader fell asleep.
		reading = read(a)
		doze()
		a.send(nil, ofi.Send{To: "B", Level: ofi.LevelCommit})
		b.recv(0, ofi.Recv{})
		waiting = inBackground(func() error { return b.Wait(ctx, "", ofi.Credits{Rx: ofi.Some(1)}) })
		doze()
		entries := make([]ofi.Entry, 1)
		require.NoError(t, second(b.Read(ctx, entries)))
		require.NoError(t, waiting())
		doze()
		require.NoError(t, b.Commit(entries[0].Receipt))
		require.NoError(t, reading())
	}
}

func TestABlockingCallLooksOnce(t *testing.T) {
	a, b := newWorld(t, impl.Options{}).pair(ofi.Config{})
	b.recv(0, ofi.Recv{})
	require.ErrorIs(t, second(b.Read(ended(), make([]ofi.Entry, 1))), ofi.ErrTimeout)
	a.send(nil, quiet)
	require.NoError(t, second(b.Read(ended(), make([]ofi.Entry, 1))))
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	err := second(b.ReadEvents(ctx, make([]ofi.Event, 1)))
	require.ErrorIs(t, err, ofi.ErrTimeout)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestAReaderOfEventsKeepsProgressGoing(t *testing.T) {
	w := newWorld(t, impl.Options{})
	a, b := w.pair(connected)
	ctx := w.context()
	reading := inBackground(func() error { return second(b.ReadEvents(ctx, make([]ofi.Event, 1))) })
	for i := range 20 {
		if i%2 == 0 {
			_, _ = b.Poll(nil) // as if another goroutine were in charge, which then stops
		}
		b.recv(streamed, ofi.Recv{})
		a.send(make([]byte, streamed), ofi.Send{Level: ofi.LevelMatch})
		require.NoError(t, second(a.Read(ctx, make([]ofi.Entry, 1))))
	}
	require.NoError(t, a.Finish())
	require.NoError(t, reading())
}

func TestManyGoroutinesShareTwoEndpoints(t *testing.T) {
	const workers, each = 4, 150
	w := newWorld(t, impl.Options{})
	a, b := w.pair(ofi.Config{TxSize: 3})
	ctx := w.context()
	sizes := []int{0, inline, eager, 20_000, 300_000}
	message := func(tag uint64) []byte { return payload(sizes[tag%5], byte(tag)) }
	buffers := make([][]byte, workers*each)
	var jobs []func() error
	for worker := range workers {
		jobs = append(jobs, inBackground(func() error {
			for i := worker; i < len(buffers); i += workers {
				buf, opts := message(uint64(i)), ofi.Send{To: "B", Tag: ofi.Some(uint64(i)), Level: ofi.Level(i % 6)}
				err := a.Send(buf, opts)
				for errors.Is(err, ofi.ErrAgain) {
					if err = a.Wait(ctx, "", ofi.Credits{Tx: ofi.Some(1)}); err == nil {
						err = a.Send(buf, opts)
					}
				}
				if err != nil {
					return err
				}
			}
			return nil
		}), inBackground(func() error {
			entries := make([]ofi.Entry, 1)
			for range each {
				if _, err := a.Read(ctx, entries); err != nil || entries[0].Err != ofi.OK {
					return fmt.Errorf("send: %w, %v", err, entries[0])
				}
			}
			return nil
		}), inBackground(func() error {
			entries := make([]ofi.Entry, 1)
			for i := worker; i < len(buffers); i += workers {
				buffers[i] = make([]byte, sizes[4])
				anyTag := ofi.Filter{Tag: ofi.Some[uint64](0), Ignore: ^uint64(0)}
				if err := errors.Join(b.Recv(buffers[i], ofi.Recv{Context: ofi.Context(i), Filter: anyTag}), second(b.Read(ctx, entries))); err != nil {
					return err
				}
				entry := entries[0]
				if !bytes.Equal(message(entry.Tag.Value), buffers[entry.Context][:entry.Len]) {
					return fmt.Errorf("wrong bytes for %v", entry)
				}
				if err := b.Commit(entry.Receipt); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	for _, job := range jobs {
		require.NoError(t, job())
	}
	a.expectSilence()
	b.expectSilence()
}
