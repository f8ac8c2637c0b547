package soak

import (
	"context"
	"fmt"
	"os"

	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/ofi"
)

const (
	survivorName = "survivor"
	victimName   = "victim"
	// window is how many messages are on their way in each direction.
	window = 4
)

// orders is what a victim is told.
type orders struct {
	Dir   string
	Round uint32
	// CloseAfter, if positive, is the message after which it closes.
	CloseAfter uint32
	OneSided   bool
	// Neighbour, if set, is the key of the one word that it is to use.
	Neighbour uint64
	Flood     bool
	Cancels   bool
}

// provider is in the single mode for seven rounds, and then not for seven. No other choice of a round has that period.
func (o orders) provider() (*impl.Provider, error) {
	return impl.New(impl.Options{Dir: o.Dir, SingleGoroutine: o.Round/7%2 == 1})
}

// victim takes over from the last one, says hello by message 0, and then echoes
// what it gets. It reposts a persistent buffer only once the echo is placed, so
// each message that it has acknowledged is either there or with the survivor.
func victim(o orders) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*hangAfter)
	defer cancel()
	if _, err := os.Stdout.WriteString("."); err != nil {
		return err
	}
	provider, err := o.provider()
	if err != nil {
		return err
	}
	if _, err := provider.Recover(victimName); err != nil {
		return err
	}
	if err := provider.Discard(victimName); err != nil {
		return err
	}
	ep, err := provider.Open(victimName, ofi.Config{TxSize: 2 * window, RxSize: window})
	if err != nil {
		return err
	}
	kept, err := ep.(ofi.Allocator).Alloc(window*maxLen, ofi.PersistentMemory)
	if err != nil {
		return err
	}
	shared, err := ep.(ofi.Allocator).Alloc(window*maxLen, ofi.SharedMemory)
	if err != nil {
		return err
	}
	post := func(c ofi.Context) error { return ep.Recv(part(kept, c), ofi.Recv{Context: c, Persistent: true}) }
	for c := range ofi.Context(window) {
		if err := post(c + 1); err != nil {
			return err
		}
	}
	if err := ep.Send(id{o.Round, 0}.write(make([]byte, maxLen)), ofi.Send{To: survivorName, Inject: true, Quiet: true}); err != nil {
		return err
	}

	var entries [1]ofi.Entry
	for last := (id{o.Round, 0}); o.CloseAfter == 0 || last.seq < o.CloseAfter; {
		if _, err := ep.Read(ctx, entries[:]); err != nil {
			return err
		}
		switch e := entries[0]; {
		case e.Err != ofi.OK:
			err = fmt.Errorf("entry %+v", e)
		case e.Kind == ofi.EntrySend:
			err = post(e.Context)
		default:
			last.seq++
			err = echo(ep, last, part(kept, e.Context)[:e.Len], part(shared, e.Context), e.Context)
		}
		if err != nil {
			return err
		}
	}
	if err := ep.Close(); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

func echo(ep ofi.Endpoint, want id, data, shared []byte, c ofi.Context) error {
	if got, err := identify(data); err != nil {
		return err
	} else if got != want {
		return fmt.Errorf("got %+v in place of %+v", got, want)
	}
	if want.shared() {
		data = shared[:copy(shared, data)]
	}
	return ep.Send(data, ofi.Send{To: survivorName, Context: c, Level: ofi.LevelPersistent})
}

// part returns the piece of a buffer that belongs to a context.
func part(buf []byte, c ofi.Context) []byte { return buf[int(c-1)%window*maxLen:][:maxLen] }
