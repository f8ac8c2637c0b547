package apptest

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/ofi"
)

// contend has two senders share a mutex, while a third goroutine waits for their messages.
func contend(timeout time.Duration, sender func(a ofi.Endpoint, mu *sync.Mutex)) func(ofi.Provider) error {
	return pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		var mu sync.Mutex
		go sender(a, &mu)
		go sender(a, &mu)
		result := make(chan error)
		go func() {
			var err error
			for i := 0; i < 2 && err == nil; i++ {
				_ = recv(b, nil, ofi.Recv{})
				_, err = b.Read(ctx, make([]ofi.Entry, 1))
			}
			result <- err
		}()
		return <-result
	})
}

func TestAnEarlyTimeoutIsNotBlamedOnTheApplication(t *testing.T) {
	app := contend(time.Second, func(a ofi.Endpoint, mu *sync.Mutex) {
		mu.Lock()
		defer mu.Unlock()
		for a.Send(nil, toB) != nil {
			time.Sleep(time.Millisecond)
		}
	})
	assert.NoError(t, Check(t, app, Runs(30)))
	assert.Regexp(t, `^undecided: .* b.Read .* timed out early\n  error: timeout`, Check(t, app, Exhaustive(1)))
}

func TestAFailureAfterHarmlessEarlyTimeoutsStands(t *testing.T) {
	err := Check(t, pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
		var mu sync.Mutex
		mu.Lock()
		go func() { mu.Lock(); defer mu.Unlock(); _ = send(b, nil, ofi.Send{To: "a"}) }()
		_ = recv(a, nil, ofi.Recv{})
		for n := 0; n == 0; mu.TryLock() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
			n, _ = a.Read(ctx, make([]ofi.Entry, 1))
			cancel()
			if mu.Unlock(); n == 0 {
				time.Sleep(time.Millisecond)
			}
		}
		return errors.New("unwelcome")
	}))
	assert.Regexp(t, `(?s)^error: unwelcome.*times out early`, err)
}

func TestALockThatIsKeptAfterARefusalIsNoPass(t *testing.T) {
	app := contend(time.Minute, func(a ofi.Endpoint, mu *sync.Mutex) {
		mu.Lock()
		for a.Send(nil, toB) != nil {
			mu.Lock()
		}
		mu.Unlock()
	})
	path := filepath.Join(t.TempDir(), "saved.json")
	require.Regexp(t, `(?s)^undecided.*waits for a mutex.*1 hostile choice.*a refuses a post.*Saved in`, test(t, app, path, []Option{Runs(30)}))
	assert.Regexp(t, `(?s)^undecided.*This is the failure saved`, test(t, app, path, onlyFriendly))
}

func TestWhatATimerWouldEndIsNotCalledAHang(t *testing.T) {
	for name, wait := range map[string]func(ofi.Endpoint){
		"channel": func(ofi.Endpoint) { <-time.After(time.Millisecond) },
		"long read": func(a ofi.Endpoint) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			_, _ = a.Read(ctx, make([]ofi.Entry, 1))
		},
		"polls": func(a ofi.Endpoint) {
			for start := time.Now(); time.Since(start) < time.Millisecond; {
				must(a.Poll(make([]ofi.Entry, 1)))
			}
		},
	} {
		err := Check(t, pair(ofi.Config{}, func(a, _ ofi.Endpoint) error {
			var mu sync.Mutex
			mu.Lock()
			defer mu.Unlock()
			go func() { mu.Lock(); defer mu.Unlock() }()
			wait(a)
			return nil
		}), onlyFriendly...)
		assert.Regexp(t, "^undecided", err, name)
	}
}
