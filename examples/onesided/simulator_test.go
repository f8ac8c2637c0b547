package main

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ofispec/ofispec/examples/internal/twin"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// misses counts the seeds with which the target looks too soon.
func misses(t *testing.T, profile refmodel.Profile, w way) (n int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for seed := range uint64(200) {
		provider := sim.New(profile, seed)
		server, serverErr := provider.Open("server", config)
		client, clientErr := provider.Open("client", config)
		if err := errors.Join(serverErr, clientErr); err != nil {
			t.Fatal(err)
		}
		written := make(chan error)
		go func() { written <- write(ctx, twin.Side{Endpoint: client}, w) }()
		seen, err := watch(ctx, twin.Side{Endpoint: server}, w)
		if err := errors.Join(err, <-written); err != nil {
			t.Fatalf("%s, seed %d: %v", w.name, seed, err)
		}
		if string(seen) != text {
			n++
		}
	}
	return n
}

func TestEachWayWorksOnTheSimulator(t *testing.T) {
	for _, w := range ways {
		if n := misses(t, refmodel.Libfabric(), w) + misses(t, refmodel.Strict(), w); n > 0 {
			t.Errorf("%s came too soon %d times", w.name, n)
		}
	}
}

func TestAPlainMessageIsEnoughOnlyInStrict(t *testing.T) {
	hasty := way{name: "a message after success at transmit", put: ofi.Put{Level: ofi.LevelTransmit}, send: &ofi.Send{}, afterEntry: true}
	if misses(t, refmodel.Libfabric(), hasty) == 0 {
		t.Error("the race stayed hidden")
	}
	if n := misses(t, refmodel.Strict(), hasty); n > 0 {
		t.Errorf("it came too soon %d times in the strict profile", n)
	}
}
