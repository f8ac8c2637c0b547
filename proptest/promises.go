package proptest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// A promise is something that [ofi.Endpoint] documents and no history can show.
type promise struct {
	name  string
	check func(*pair) error
	// tries is how often in a row it must fail, if a stalled machine could fail it once.
	tries int
	// waivedWith is the rule whose waiver covers it, if any.
	waivedWith []refmodel.Rule
}

var promises = []promise{
	{name: "a post never blocks", check: postsNeverBlock, tries: 3},
	{name: "a blocking call looks once", check: blockingCallsLookOnce, tries: 1, waivedWith: []refmodel.Rule{refmodel.Wake}},
	{name: "a call that gives up says why", check: timeoutsSayWhy, tries: 1},
	{name: "a second close is harmless", check: secondCloseIsHarmless, tries: 1},
}

// checkPromises returns a line for each promise, or the first that is broken.
func (c config) checkPromises(newProvider func(uint64) ofi.Provider) (summary string, err error) {
	for _, promise := range promises {
		status := "NOT TESTED"
		for _, kind := range []ofi.EndpointType{ofi.Connectionless, ofi.Connected} {
			if slices.ContainsFunc(promise.waivedWith, func(rule refmodel.Rule) bool { return slices.Contains(c.runner.Waive, rule) }) {
				status = "waived"
			} else if err := c.check(promise, newProvider, kind); err == nil {
				status = "kept"
			} else if !errors.Is(err, ofi.ErrUnsupported) {
				return "", fmt.Errorf("ofi.Endpoint promises that %s, but on a %v endpoint: %w", promise.name, kind, err)
			}
		}
		summary += fmt.Sprintf("\n%s: %s", promise.name, status)
	}
	return summary, nil
}

func (c config) check(promise promise, newProvider func(uint64) ofi.Provider, kind ofi.EndpointType) (err error) {
	patience := cmp.Or(c.runner.Confirm, time.Second)
	for range promise.tries {
		p := &pair{patience: patience}
		if err = within(10*patience, "Open", func() error { return p.open(newProvider(c.seed), kind) }); err == nil {
			err = within(20*patience, "a call", func() error { return promise.check(p) })
		}
		err = cmp.Or(err, within(10*patience, "Close", func() error { p.close(); return nil }))
		if _, broken := errors.AsType[breach](err); !broken {
			break
		}
	}
	return err
}

// postsNeverBlock overfills both queues while nobody polls. Whether a post is refused is no matter here.
func postsNeverBlock(p *pair) error {
	if err := p.connect(p.accept); err != nil {
		return err
	}
	sends, receives := min(p.a.Config().TxSize, 1<<12)+2, min(p.b.Config().RxSize, 1<<12)+2
	for i := range sends + receives {
		name, post := "Send", func() error { return p.send(8) }
		switch {
		case i >= sends:
			name, post = "Recv", func() error { return p.recv() }
		case i%2 == 1 && i < 2*smallQueue:
			post = func() error { return p.send(1 << 20) }
		}
		if err, broken := errors.AsType[breach](within(p.patience/10, name, post)); broken {
			return err
		}
	}
	return nil
}

// A blockingCall returns nil if it has what it waited for.
type blockingCall func(context.Context) error

func reading(ep ofi.Endpoint) blockingCall {
	return func(ctx context.Context) error {
		_, err := ep.Read(ctx, make([]ofi.Entry, 1))
		return err
	}
}

func readingEvents(ep ofi.Endpoint) blockingCall {
	return func(ctx context.Context) error {
		_, err := ep.ReadEvents(ctx, make([]ofi.Event, 1))
		return err
	}
}

func waiting(ep ofi.Endpoint, receives int) blockingCall {
	return func(ctx context.Context) error { return ep.Wait(ctx, "", ofi.Credits{Rx: ofi.Some(receives)}) }
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func blockingCallsLookOnce(p *pair) error {
	if err := p.connect(func(context.Context) error { return p.looksOnce("Accept", p.accept, func() {}) }); err != nil {
		return err
	}
	if err := breachOf(p.looksOnce("Wait", waiting(p.b, 1), func() {})); err != nil {
		return err
	}
	posted, sent := false, false
	err := p.looksOnce("Read", reading(p.b), func() {
		posted = posted || p.recv() == nil
		sent = sent || p.send(8) == nil
		_, _ = p.a.Poll(make([]ofi.Entry, 1)) // only to keep the sender moving
	})
	if err != nil || p.a.Config().Type != ofi.Connected {
		return err
	}
	_ = p.a.Shutdown() // without it there is no event, and nothing to hold against ReadEvents
	return breachOf(p.looksOnce("ReadEvents", readingEvents(p.b), func() {}))
}

// breachOf drops any other error, for a call that a provider may lack or have nothing to say to.
func breachOf(err error) error {
	if broken, ok := errors.AsType[breach](err); ok {
		return broken
	}
	return nil
}

// looksOnce repeats a call with a context that has ended. If that never gets what a live one then does, the call did not look.
func (p *pair) looksOnce(name string, call blockingCall, progress func()) error {
	for began := time.Now(); time.Since(began) < p.patience; time.Sleep(time.Millisecond) {
		progress()
		if err := call(ended()); !errors.Is(err, ofi.ErrTimeout) && !errors.Is(err, context.Canceled) {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.patience/10)
	defer cancel()
	if err := call(ctx); err != nil {
		return fmt.Errorf("%s never had anything to return: %w", name, err)
	}
	return breachf("%s gave up for %v with a context that had ended, and succeeded with one that had not", name, p.patience)
}

func timeoutsSayWhy(p *pair) error {
	if p.a.Config().Type == ofi.Connected {
		if err := breachOf(saysWhy("Accept", p.accept)); err != nil {
			return err
		}
	}
	if err := p.connect(p.accept); err != nil {
		return err
	}
	// Wait is to want the whole queue while a receive holds a place in it. But a queue may be deeper than it says.
	if wait := waiting(p.b, p.b.Config().RxSize); p.recv() == nil && wait(ended()) != nil {
		if err := breachOf(saysWhy("Wait", wait)); err != nil {
			return err
		}
	}
	return cmp.Or(breachOf(saysWhy("ReadEvents", readingEvents(p.b))), saysWhy("Read", reading(p.b)))
}

// saysWhy has a call with nothing to return give up in both ways: in its sleep, and at once.
func saysWhy(name string, call blockingCall) error {
	soon, cancel := context.WithCancel(context.Background())
	time.AfterFunc(2*time.Millisecond, cancel)
	expired, release := context.WithTimeout(context.Background(), 0)
	defer release()
	for _, ctx := range []context.Context{soon, expired} {
		switch err := call(ctx); {
		case errors.Is(err, ofi.ErrUnsupported):
			return err
		case ctx.Err() == nil:
			return breachf("%s returned %v with nothing to report, before its context had ended", name, err)
		case !errors.Is(err, ofi.ErrTimeout) || !errors.Is(err, ctx.Err()):
			return breachf("%s gave up with the error %q, which must match both ofi.ErrTimeout and %q", name, fmt.Sprint(err), ctx.Err())
		}
	}
	return nil
}

func secondCloseIsHarmless(p *pair) error {
	if err := p.connect(p.accept); err != nil {
		return err
	}
	ep := p.b
	p.b = nil // it is closed here
	return cmp.Or(
		breachOf(within(10*p.patience, "Close", ep.Close)),
		breachOf(within(10*p.patience, "the second Close", ep.Close)),
		breachOf(within(10*p.patience, "TryClose after Close", ep.TryClose)),
	)
}
