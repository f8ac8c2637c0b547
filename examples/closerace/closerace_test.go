package closerace

import (
	"errors"
	"runtime"
	"testing"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// lostReplies runs the protocol many times, and counts the replies that the
// server saw succeed and the client never got.
func lostReplies(t *testing.T, runs uint64, level ofi.Level, provider func(seed uint64) ofi.Provider) (lost int) {
	for seed := range runs {
		p, connected := provider(seed), ofi.Config{Type: ofi.Connected}
		server, serverErr := p.Open("server", connected)
		client, clientErr := p.Open("client", connected)
		if err := errors.Join(serverErr, clientErr); err != nil {
			t.Fatal(err)
		}
		if err := server.Listen(); err != nil {
			t.Fatal(err)
		}
		served := make(chan error)
		go func() { served <- Serve(t.Context(), server, level) }()
		reply, err := Ask(t.Context(), client, "server", "hello")
		if err := <-served; err != nil {
			t.Fatalf("seed %d: server: %v", seed, err)
		}
		client.Close()

		if errors.Is(err, ofi.ErrPeerGone) || errors.Is(err, ofi.ErrCanceled) {
			lost++
		} else if err != nil || reply != "HELLO" {
			t.Fatalf("seed %d: client got %q, %v", seed, reply, err)
		}
	}
	t.Logf("%d of %d replies lost", lost, runs)
	return lost
}

func simulator(seed uint64) ofi.Provider { return sim.New(refmodel.Strict(), seed) }

func TestTransportHidesTheRace(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("impl needs Linux")
	}
	transport, err := impl.New(impl.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	if lostReplies(t, 30, ofi.LevelInject, func(uint64) ofi.Provider { return transport }) > 0 {
		t.Error("the race showed")
	}
}

func TestSimulatorExposesTheRace(t *testing.T) {
	if lostReplies(t, 300, ofi.LevelInject, simulator) == 0 {
		t.Error("the race stayed hidden")
	}
}

func TestDeliveryLevelCuresTheRace(t *testing.T) {
	if lostReplies(t, 300, ofi.LevelDelivery, simulator) > 0 {
		t.Error("the race is still there")
	}
}
