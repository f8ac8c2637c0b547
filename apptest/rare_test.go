package apptest

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/apptest/internal/play"
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/simulator"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/ofi"
)

// Random applications seldom or never come to these choices, so each has one of its own.
func TestRareChoicesAreLegal(t *testing.T) {
	cancelOneOfTwo := func(context ofi.Context) func(a, b ofi.Endpoint) error {
		return func(a, b ofi.Endpoint) error {
			post := ofi.Recv{Context: context}
			return errors.Join(a.Recv(make([]byte, 8), post), a.Recv(make([]byte, 16), post), a.Cancel(context), b.Send(make([]byte, 12), ofi.Send{To: "a"}))
		}
	}
	for topic, test := range map[simulator.Topic]struct {
		profile history.ProfileName
		cfg     ofi.Config
		app     func(a, b ofi.Endpoint) error
	}{
		simulator.MissCancel:  {profile: history.Libfabric, app: cancelOneOfTwo(0)},
		simulator.OtherHolder: {profile: history.Libfabric, app: cancelOneOfTwo(1)},
		simulator.RefuseClose: {profile: history.Strict, app: func(_, b ofi.Endpoint) error {
			return errors.Join(b.Send(make([]byte, 8), ofi.Send{To: "a"}), b.TryClose(), b.TryClose())
		}},
		simulator.ErrorFirst: {history.Libfabric, ofi.Config{MinMultiRecv: 1}, func(a, b ofi.Endpoint) error {
			toA := ofi.Send{To: "a"}
			return errors.Join(a.Recv(make([]byte, 16), ofi.Recv{Context: 1, Multi: true}), b.Send([]byte("it fits."), toA), b.Send([]byte("this does not"), toA))
		}},
		simulator.Linger: {profile: history.Libfabric, app: func(a, b ofi.Endpoint) error {
			poll := func() error {
				time.Sleep(time.Millisecond)
				_, err := b.Poll(make([]ofi.Entry, 1))
				return err
			}
			return errors.Join(a.Recv(make([]byte, 8), ofi.Recv{}), poll(), b.Send(make([]byte, 8), ofi.Send{To: "a"}), poll(), b.Close())
		}},
		simulator.OtherEvent: {history.Strict, ofi.Config{Type: ofi.Connected}, func(_, b ofi.Endpoint) error {
			_, err := b.Accept(t.Context())
			return errors.Join(err, b.Finish(), b.Close())
		}},
	} {
		t.Run(topic.String(), func(t *testing.T) {
			game, taken := gameOf(t, test.profile), 0
			game.App = pair(test.cfg, func(a, b ofi.Endpoint) error {
				_ = test.app(a, b) // any call may be refused
				must(a.Poll(make([]ofi.Entry, 4)))
				must(a.PollEvents(make([]ofi.Event, 4)))
				return nil
			})
			coverage := upTo(1).Search(func(strategy play.Strategy) *play.Outcome {
				h, run, err := record(game, test.profile, strategy)
				require.NoError(t, err)
				if slices.ContainsFunc(run.Choices, func(c play.Choice) bool { return c.Topic == topic }) {
					taken++
					result := must(linearizability.Check(t.Context(), h, linearizability.Options{}))
					require.Equal(t, linearizability.OK, result.Verdict, run.Story.Lines())
				}
				return run
			})
			assert.Nil(t, coverage.Failure)
			assert.Positive(t, taken)
		})
	}
}
