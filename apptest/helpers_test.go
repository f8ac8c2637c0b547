package apptest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ofispec/ofispec/apptest/internal/bubble"
	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

var profiles = []history.ProfileName{history.Strict, history.Libfabric}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pair makes an application of a function of two endpoints.
func pair(cfg ofi.Config, app func(a, b ofi.Endpoint) error) func(ofi.Provider) error {
	return func(p ofi.Provider) error {
		a, b := must(p.Open("a", cfg)), must(p.Open("b", cfg))
		if cfg.Type == ofi.Connected {
			if err := errors.Join(b.Listen(), a.Connect(context.Background(), "b")); err != nil {
				return err
			}
		}
		return app(a, b)
	}
}

func insist(call func() error) error {
	for {
		if err := call(); !errors.Is(err, ofi.ErrAgain) {
			return err
		}
	}
}

func send(ep ofi.Endpoint, buf []byte, opts ofi.Send) error {
	return insist(func() error { return ep.Send(buf, opts) })
}

func recv(ep ofi.Endpoint, buf []byte, opts ofi.Recv) error {
	return insist(func() error { return ep.Recv(buf, opts) })
}

func next(ep ofi.Endpoint) ofi.Entry {
	var entries [1]ofi.Entry
	must(ep.Read(context.Background(), entries[:]))
	return entries[0]
}

// gameOf holds the host until the test ends.
func gameOf(t *testing.T, profile history.ProfileName) play.Game {
	host := bubble.Open(t)
	t.Cleanup(host.Close)
	return play.Game{Host: host, Profile: contract.Profile(must(refmodel.ProfileOf(profile, release))), Patience: time.Minute, Steps: 100_000}
}
