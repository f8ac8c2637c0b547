package rpc_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/ofispec/ofispec/apptest"
	"github.com/ofispec/ofispec/examples/rpc"
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// exchange has some goroutines make some calls each, through one client.
func exchange(bug rpc.Bug, callers, calls int) func(ofi.Provider) error {
	return func(p ofi.Provider) error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		server, err := rpc.Listen(p, "server", bytes.ToUpper, bug)
		if err != nil {
			return err
		}
		client, err := rpc.Dial(p, "client", "server", bug)
		if err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return server.Serve(ctx, callers*calls) })
		for caller := range callers {
			group.Go(func() error { return call(ctx, client, caller, calls) })
		}
		return errors.Join(group.Wait(), client.Close())
	}
}

func call(ctx context.Context, client *rpc.Client, caller, calls int) error {
	for i := range calls {
		request := fmt.Appendf(nil, "call %d of caller %d", i, caller)
		reply, err := client.Call(ctx, request)
		if err != nil {
			return err
		}
		if !bytes.Equal(reply, bytes.ToUpper(request)) {
			return fmt.Errorf("the reply to %q is %q", request, reply)
		}
	}
	return nil
}

func TestCalls(t *testing.T) {
	apptest.Run(t, exchange(rpc.None, 2, 2))
}

var whole = flag.Bool("whole", false, "search one call with no bound in the libfabric profile too")

func TestOneCallInEveryWay(t *testing.T) {
	bound := 3
	if *whole {
		bound = apptest.Unbounded
	} else if testing.Short() {
		bound = 2
	}
	apptest.Run(t, exchange(rpc.None, 1, 1), apptest.Exhaustive(bound))
	apptest.Run(t, exchange(rpc.None, 1, 1), apptest.Exhaustive(apptest.Unbounded), apptest.Profile(history.Strict))
}

// Run it with -v to read the five stories.
func TestEachBugIsFound(t *testing.T) {
	for _, test := range []struct {
		name string
		bug  rpc.Bug
		says string // a pattern
	}{
		{"ReuseAfterSend", rpc.ReuseAfterSend, "while it was lent"},
		{"ReuseAfterReply", rpc.ReuseAfterReply, "was received by server, with its own entry unread"},
		{"CloseAfterInject", rpc.CloseAfterInject, "was still at its sender when server closed"},
		// One choice will do in two ways: an entry passes an older one, or an older receive's message is slow to land.
		{"EntriesInOrder", rpc.EntriesInOrder, "is overtaken by a younger one|was at server, and not yet in its receive"},
		{"CancelWins", rpc.CancelWins, `server\.Cancel\(`},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := apptest.Check(t, exchange(test.bug, 2, 2))
			t.Log(err)
			require.Regexp(t, test.says, err)
		})
	}
}
