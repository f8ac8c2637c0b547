package sim_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// freedom is a script that reports whether the provider took the freedom.
type freedom struct {
	name  string
	kind  ofi.EndpointType
	taken func(*pair) bool
}

const rdm, msg = ofi.Connectionless, ofi.Connected

var freedomsOfBoth = []freedom{
	{"reads the source late", rdm, func(p *pair) bool {
		source := []byte("old")
		p.sendBytes(source, ofi.Send{Context: 1})
		target := p.recv(3, ofi.Recv{Context: 7})
		copy(source, "new")
		p.drain(p.b)
		return string(target) == "new"
	}},
	{"refuses with room in its queue", rdm, func(p *pair) bool {
		p.fillQueue()
		return errors.Is(p.a.Send(make([]byte, 1000), ofi.Send{To: "B"}), ofi.ErrAgain)
	}},
	{"has a hidden queue for each size", rdm, func(p *pair) bool {
		p.fillQueue()
		return p.a.Send(make([]byte, 1000), ofi.Send{To: "B"}) == nil
	}},
	{"has a hidden queue for each target", rdm, func(p *pair) bool {
		p.open("C", rdm)
		p.fillQueue()
		toAny, _ := p.a.Credits("")
		toC, _ := p.a.Credits("C")
		return toAny.Tx.Value == 0 && toC.Tx.Value == queueSize
	}},
	{"returns nothing while an entry is ready", rdm, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelPersistent})
		p.next(p.a)
		n, _ := p.b.Poll(make([]ofi.Entry, 4))
		return n == 0
	}},
	{"holds an inject-level send for a receive", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{Context: 1, Inject: true})
		return len(p.drain(p.a)) == 0
	}},
	{"completes sends out of order", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{Context: 1})
		p.send(8, ofi.Send{Context: 2})
		return p.next(p.a).Context == 2
	}},
	{"lets a later sender go first", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{})
		c := p.open("C", rdm)
		p.retry(func() error { return c.Send(make([]byte, 4), ofi.Send{To: "B"}) })
		p.recv(8, ofi.Recv{Context: 7})
		return p.next(p.b).Len == 4
	}},
	{"fails a send that was received", rdm, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Context: 1})
		p.next(p.b)
		p.crash("B")
		return p.next(p.a).Err != ofi.OK
	}},
	{"hides a truncation from the sender", rdm, func(p *pair) bool {
		p.truncate()
		return p.next(p.a).Err == ofi.OK
	}},
	{"shows a truncation to the sender", rdm, func(p *pair) bool {
		p.truncate()
		return p.next(p.a).Err == ofi.ErrTruncated
	}},
	{"truncates in a part-used buffer", rdm, func(p *pair) bool {
		return slices.ContainsFunc(p.overflow(), func(e ofi.Entry) bool { return e.Context == 7 && e.Err == ofi.ErrTruncated })
	}},
	{"moves on to the next buffer", rdm, func(p *pair) bool {
		return slices.ContainsFunc(p.overflow(), func(e ofi.Entry) bool { return e.Context == 8 && e.Len == 200 })
	}},
	{"releases with a bare entry", rdm, func(p *pair) bool {
		return slices.ContainsFunc(p.overflow(), func(e ofi.Entry) bool { return e.Kind == ofi.EntryRelease })
	}},
	{"releases with a flag", rdm, func(p *pair) bool {
		return slices.ContainsFunc(p.overflow(), func(e ofi.Entry) bool { return e.Release })
	}},
	{"leaves a gap", rdm, func(p *pair) bool {
		return slices.ContainsFunc(p.overflow(), func(e ofi.Entry) bool { return e.Offset.Value%200 != 0 })
	}},
	{"loses a dead sender's message", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{})
		p.crash("A")
		p.recv(8, ofi.Recv{Context: 7})
		return len(p.drain(p.b)) == 0
	}},
	{"delivers a dead sender's message", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{})
		p.crash("A")
		p.recv(8, ofi.Recv{Context: 7})
		return p.next(p.b).Len == 8
	}},
	{"fails the receive that a dead sender had claimed", rdm, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{})
		_, _ = p.a.Credits("")
		p.crash("A")
		return p.next(p.b).Err != ofi.OK
	}},
	{"loses a canceled message", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{Context: 1})
		p.retry(func() error { return p.a.Cancel(1) })
		p.recv(8, ofi.Recv{Context: 7})
		return len(p.drain(p.b)) == 0
	}},
	{"refuses a send to a gone peer", rdm, func(p *pair) bool {
		p.crash("B")
		return errors.Is(p.a.Send(nil, ofi.Send{To: "B"}), ofi.ErrPeerGone)
	}},
	{"loses a delivered message with its receiver", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelDelivery})
		p.recv(8, ofi.Recv{Context: 7, Persistent: true})
		p.next(p.a)
		p.crash("B")
		found, err := p.Recover("B")
		return err == nil && len(found) == 0
	}},
	{"loses a transmitted message on shutdown", msg, func(p *pair) bool {
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelTransmit})
		succeeded := p.next(p.a).Context == 1
		p.recv(8, ofi.Recv{Context: 7})
		_ = p.a.Shutdown()
		return succeeded && p.next(p.b).Len == 0
	}},
	{"delivers after the shutdown event", msg, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Context: 1})
		p.next(p.a)
		_ = p.a.Shutdown()
		return len(p.events(p.b)) == 1 && p.next(p.b).Len == 8
	}},
	{"refuses a post on a broken connection", msg, func(p *pair) bool {
		_ = p.a.Shutdown()
		return errors.Is(p.b.Recv(nil, ofi.Recv{}), ofi.ErrPeerGone)
	}},
}

var freedomsOfStrict = []freedom{
	{"times a close out", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{})
		p.Settle()
		return errors.Is(p.a.Close(), ofi.ErrTimeout)
	}},
	{"refuses a try close though the message was seen", rdm, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{})
		p.next(p.b)
		return errors.Is(p.a.TryClose(), ofi.ErrAgain)
	}},
}

var freedomsOfLibfabric = []freedom{
	{"refuses the first post", rdm, func(p *pair) bool {
		return errors.Is(p.a.Send(nil, ofi.Send{To: "B"}), ofi.ErrAgain)
	}},
	{"completes delivery with no receive", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelDelivery})
		return len(p.drain(p.a)) == 1
	}},
	{"reorders receive entries", rdm, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		p.recv(8, ofi.Recv{Context: 8})
		p.send(8, ofi.Send{})
		p.send(8, ofi.Send{})
		return p.next(p.b).Context == 8
	}},
	{"omits the source", rdm, func(p *pair) bool { return p.truncate().Source == "" }},
	{"keeps less than fits", rdm, func(p *pair) bool { return p.truncate().Len < 4 }},
	{"misnames an error", rdm, func(p *pair) bool {
		p.truncate()
		return p.next(p.a).Err == ofi.ErrIO
	}},
	{"blocks a message behind an unwanted one", rdm, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Tag: ofi.Some[uint64](1)})
		p.send(8, ofi.Send{})
		return len(p.drain(p.b)) == 0
	}},
	{"drops a message on close", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{})
		closed := p.a.Close() == nil
		p.recv(8, ofi.Recv{Context: 7})
		return closed && len(p.drain(p.b)) == 0
	}},
	{"refuses a cancel", rdm, func(p *pair) bool { return errors.Is(p.a.Cancel(1), ofi.ErrAgain) }},
	{"fills a canceled receive", rdm, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		p.retry(func() error { return p.b.Cancel(7) })
		p.send(8, ofi.Send{})
		return p.next(p.b).Len == 8
	}},
	{"drops an entry on shutdown", msg, func(p *pair) bool {
		p.recv(8, ofi.Recv{Context: 7})
		_ = p.b.Shutdown()
		return len(p.drain(p.b)) == 0
	}},
	{"tells the side that shut down", msg, func(p *pair) bool {
		_ = p.a.Shutdown()
		return len(p.events(p.a)) == 1
	}},
	{"keeps quiet about a dead peer", msg, func(p *pair) bool {
		p.crash("B")
		return len(p.events(p.a)) == 0
	}},
	{"breaks a connection on a truncation", msg, func(p *pair) bool {
		p.truncate()
		return len(p.events(p.a))+len(p.events(p.b)) > 0
	}},
	{"rejects a message, and leaves its receive posted", rdm, func(p *pair) bool {
		p.recv(4, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Context: 1})
		p.send(2, ofi.Send{Context: 2})
		return p.next(p.b).Err == ofi.OK
	}},
	{"holds an answer behind an unwanted message", rdm, func(p *pair) bool {
		p.retry(func() error { return p.b.Send(nil, ofi.Send{To: "A", Context: 2}) })
		p.recv(8, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelTransmit})
		p.drain(p.b)
		return len(p.drain(p.a)) == 0
	}},
	{"gives an error for no post", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelMatch})
		p.crash("B")
		return len(p.drain(p.a)) == 2
	}},
}

var freedomsOfOlderPages = []freedom{
	{"releases a buffer ahead of its entries", rdm, func(p *pair) bool {
		p.recv(350, ofi.Recv{Context: 7, Multi: true})
		p.send(8, ofi.Send{})
		p.send(345, ofi.Send{})
		entries := p.drain(p.b)
		return len(entries) == 2 && entries[0].Releases()
	}},
	{"never ends a send to a dead peer", rdm, func(p *pair) bool {
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelMatch})
		p.crash("B")
		return len(p.drain(p.a)) == 0
	}},
	{"loses a message after a truncation", rdm, func(p *pair) bool {
		p.recv(4, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Context: 1})
		p.recv(8, ofi.Recv{Context: 8})
		p.send(2, ofi.Send{Context: 2})
		return !slices.ContainsFunc(p.drain(p.b), func(e ofi.Entry) bool { return e.Err == ofi.OK })
	}},
}

func TestOnlyOlderPagesGiveTheirFreedoms(t *testing.T) {
	for _, f := range freedomsOfOlderPages {
		taken := false
		for seed := range uint64(64) {
			taken = f.taken(newPairOn(t, sim.New(olderPages(), seed), f.kind, queueSize, 0)) || taken
		}
		assert.True(t, taken, "no seed %s", f.name)
		assert.Zero(t, timesTaken(t, f, history.Libfabric, 64), "a seed %s", f.name)
	}
}

func TestEachFreedomShowsWithinAFewSeeds(t *testing.T) {
	const few = 64
	inBothProfiles(t, func(t *testing.T, name history.ProfileName) {
		own := freedomsOfStrict
		if name == history.Libfabric {
			own = freedomsOfLibfabric
		}
		for _, f := range slices.Concat(freedomsOfBoth, own) {
			assert.Positive(t, timesTaken(t, f, name, few), "no seed %s", f.name)
		}
	})
}

func TestStrictTakesNoneOfLibfabricsFreedoms(t *testing.T) {
	for _, f := range freedomsOfLibfabric {
		assert.Zero(t, timesTaken(t, f, history.Strict, 64), "a seed %s", f.name)
	}
}

func timesTaken(t *testing.T, f freedom, name history.ProfileName, seeds uint64) (n int) {
	for seed := range seeds {
		if f.taken(newPair(t, name, seed, f.kind)) {
			n++
		}
	}
	return n
}

func (p *pair) fillQueue() {
	for range queueSize {
		p.send(8, ofi.Send{})
	}
}

// truncate sends 8 bytes into 4, and returns the receiver's entry.
func (p *pair) truncate() ofi.Entry {
	p.recv(4, ofi.Recv{Context: 7})
	p.send(8, ofi.Send{Context: 1})
	if entries := p.drain(p.b); len(entries) > 0 {
		return entries[0]
	}
	return ofi.Entry{Source: "A", Len: 4} // it was rejected
}

// overflow sends two messages at a multi-receive buffer that holds only one, with another behind it.
func (p *pair) overflow() []ofi.Entry {
	p.recv(350, ofi.Recv{Context: 7, Multi: true})
	p.recv(350, ofi.Recv{Context: 8, Multi: true})
	p.send(200, ofi.Send{})
	p.send(200, ofi.Send{})
	return p.drain(p.b)
}

func TestTheErrorOfAQuietSendDoesNotWaitBehindAnUnwantedMessage(t *testing.T) {
	for seed := range uint64(256) {
		p := newPair(t, history.Libfabric, seed, rdm)
		for p.b.Send([]byte{1}, ofi.Send{To: "A", Level: ofi.LevelMatch}) != nil {
			p.drain(p.b)
		}
		p.recv(0, ofi.Recv{Context: 7})
		p.send(8, ofi.Send{Context: 1, Level: ofi.LevelMatch, Quiet: true})
		seen := len(p.drain(p.b)) > 0
		p.drain(p.a)
		p.crash("B")
		if seen {
			assert.Empty(t, p.drain(p.a), "seed %d", seed)
		}
	}
}
