package sim_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// chaos makes random calls, senseless ones among them, and writes down what it
// gets. Message n is filled with the byte n, and each source buffer is
// scribbled on the moment it comes back.
type chaos struct {
	random   *rand.Rand
	provider *sim.Provider
	sides    []*side
	calls    []history.Call
	posts    int
}

type side struct {
	ofi.Endpoint
	name              ofi.Addr
	sources, targets  map[ofi.Context][]byte
	seen              []history.Entry
	crashed, departed bool
}

const scribble = 0xff

func runChaos(name history.ProfileName, seed uint64) *history.History {
	profile, _ := refmodel.ProfileNamed(name)
	return &history.History{Profile: name, Calls: chaosCalls(profile, seed)}
}

func chaosCalls(profile refmodel.Profile, seed uint64) []history.Call {
	return chaosOn(sim.New(profile, seed), seed, func() {})
}

func chaosOn(provider *sim.Provider, seed uint64, afterEachMove func()) []history.Call {
	c := &chaos{random: rand.New(rand.NewPCG(seed, 1)), provider: provider}
	c.open()
	moves := []func(*side){
		c.send, c.send, c.send, c.send, c.recv, c.recv, c.recv, c.poll, c.poll, c.poll, c.read, c.pollEvents,
		c.peek, c.credits, c.wait, c.cancel, c.commit, func(*side) { c.idle() },
	}
	for range 10 + c.random.IntN(50) {
		move := pick(c, moves...)
		if c.oneIn(25) {
			move = pick(c, c.finish, c.shutdown, c.close, c.crash)
		}
		if s := pick(c, c.sides...); !s.crashed {
			move(s)
			afterEachMove()
		}
	}
	c.idle()
	c.recoverAll()
	for i := range c.calls {
		c.calls[i].Line = i + 2
	}
	return c.calls
}

func pick[T any](c *chaos, choices ...T) T { return choices[c.random.IntN(len(choices))] }

func (c *chaos) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func (c *chaos) note(s *side, call history.Call, err error) bool {
	call.Endpoint, call.Result = s.name, ofi.ErrnoOf(err)
	c.calls = append(c.calls, call)
	return err == nil
}

func (c *chaos) open() {
	names, kind := []ofi.Addr{"A", "B", "C"}[:pick(c, 2, 3)], ofi.Connectionless
	if c.oneIn(3) {
		names, kind = names[:2], ofi.Connected
	}
	for _, name := range names {
		cfg := ofi.Config{Type: kind, TxSize: pick(c, 1, 3, 64), RxSize: pick(c, 2, 64), InjectSize: 32, MinMultiRecv: pick(c, 0, 16)}
		ep, err := c.provider.Open(name, cfg)
		s := &side{Endpoint: ep, name: name, sources: map[ofi.Context][]byte{}, targets: map[ofi.Context][]byte{}}
		c.note(s, history.Call{Op: history.Open, Config: &cfg}, err)
		c.sides = append(c.sides, s)
	}
	if kind == ofi.Connected {
		_ = c.sides[1].Listen() // Connect fails if this does
		c.note(c.sides[0], history.Call{Op: history.Connect, Peer: "B"}, c.sides[0].Connect(expired(), "B"))
	}
}

func expired() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (c *chaos) tag() ofi.Optional[uint64] {
	return pick(c, ofi.Optional[uint64]{}, ofi.Optional[uint64]{}, ofi.Optional[uint64]{}, ofi.Some[uint64](1), ofi.Some[uint64](2))
}

func (c *chaos) anyOrOne() ofi.Addr { return pick(c, "", "", pick(c, c.sides...).name) }

func (c *chaos) filter() (ofi.Filter, history.Call) {
	f := ofi.Filter{From: c.anyOrOne(), Tag: c.tag()}
	if f.Tag.Present {
		f.Ignore = pick[uint64](c, 0, 3)
	}
	return f, history.Call{Peer: f.From, Tag: f.Tag, Ignore: f.Ignore}
}

func (c *chaos) send(s *side) {
	c.posts++
	buf := bytes.Repeat([]byte{byte(c.posts)}, pick(c, 0, 8, 8, 24, 40, 100))
	to := c.sides[(slices.Index(c.sides, s)+pick(c, 1, 1, 1, 2))%len(c.sides)]
	opts := ofi.Send{To: to.name, Context: ofi.Context(c.posts), Tag: c.tag(), Level: ofi.Level(c.random.IntN(6)), Inject: c.oneIn(4)}
	opts.Quiet = opts.Inject && c.oneIn(2) || c.oneIn(12)
	accepted := c.note(s, history.Call{
		Op: history.Send, Peer: opts.To, Context: opts.Context, Len: len(buf), Msg: history.MsgID(c.posts),
		Tag: opts.Tag, Level: opts.Level, Inject: opts.Inject, Quiet: opts.Quiet,
	}, s.Send(buf, opts))
	if !accepted || opts.Inject {
		scribbleOn(buf)
	} else {
		s.sources[opts.Context] = buf
	}
}

func scribbleOn(buf []byte) {
	for i := range buf {
		buf[i] = scribble
	}
}

func (c *chaos) recv(s *side) {
	c.posts++
	filter, call := c.filter()
	opts := ofi.Recv{Context: ofi.Context(c.posts), Filter: filter, Multi: c.oneIn(4), Persistent: c.oneIn(3)}
	buf := make([]byte, pick(c, 0, 16, 100, 100, 200))
	call.Op, call.Context, call.Len, call.Multi, call.Persistent = history.Recv, opts.Context, len(buf), opts.Multi, opts.Persistent
	if c.note(s, call, s.Recv(buf, opts)) {
		s.targets[opts.Context] = buf
	}
}

func (c *chaos) poll(s *side) { c.take(s, s.Poll) }

func (c *chaos) read(s *side) {
	c.take(s, func(out []ofi.Entry) (int, error) { return s.Read(expired(), out) })
}

func (c *chaos) take(s *side, read func([]ofi.Entry) (int, error)) {
	out := make([]ofi.Entry, pick(c, 1, 4))
	n, err := read(out)
	call := history.Call{Op: history.Read}
	for _, entry := range out[:n] {
		call.Entries = append(call.Entries, s.inspect(entry))
	}
	c.note(s, call, err)
}

func (s *side) inspect(entry ofi.Entry) history.Entry {
	found := history.Entry{Entry: entry}
	if entry.Kind == ofi.EntrySend {
		scribbleOn(s.sources[entry.Context])
	} else if entry.Len > 0 {
		found.Msg, found.Corrupt = identify(s.targets[entry.Context][entry.Offset.Value:][:entry.Len])
		s.seen = append(s.seen, found)
	}
	found.Receipt = 0
	return found
}

func identify(data []byte) (id history.MsgID, corrupt bool) {
	if data[0] == 0 || data[0] == scribble || bytes.Count(data, data[:1]) != len(data) {
		return 0, true
	}
	return history.MsgID(data[0]), false
}

func (c *chaos) pollEvents(s *side) {
	out := make([]ofi.Event, 2)
	n, err := s.PollEvents(out)
	c.note(s, history.Call{Op: history.Events, Events: append([]ofi.Event(nil), out[:n]...)}, err)
}

func (c *chaos) peek(s *side) {
	filter, call := c.filter()
	found, err := s.Peek(filter)
	if call.Op = history.Peek; err == nil {
		call.Found = &found
	}
	c.note(s, call, err)
}

func (c *chaos) credits(s *side) {
	to := c.anyOrOne()
	answer, err := s.Credits(to)
	c.note(s, history.Call{Op: history.Credits, Peer: to, Credits: answer}, err)
}

func (c *chaos) wait(s *side) {
	to, want := c.anyOrOne(), ofi.Credits{Tx: ofi.Some(c.random.IntN(4)), Rx: ofi.Some(c.random.IntN(3))}
	c.note(s, history.Call{Op: history.Wait, Peer: to, Credits: want}, s.Wait(expired(), to, want))
}

func (c *chaos) cancel(s *side) {
	post := ofi.Context(max(1, c.posts-c.random.IntN(5)))
	c.note(s, history.Call{Op: history.Cancel, Context: post}, s.Cancel(post))
}

func (c *chaos) commit(s *side) {
	if len(s.seen) > 0 {
		entry := pick(c, s.seen...)
		c.note(s, history.Call{Op: history.Commit, Msg: entry.Msg}, s.Commit(entry.Receipt))
	}
}

func (c *chaos) finish(s *side)   { c.note(s, history.Call{Op: history.Finish}, s.Finish()) }
func (c *chaos) shutdown(s *side) { c.note(s, history.Call{Op: history.Shutdown}, s.Shutdown()) }

func (c *chaos) close(s *side) {
	call, closeIt := history.Call{Op: history.Close}, s.Close
	if c.oneIn(2) {
		call.Try, closeIt = true, s.TryClose
	}
	err := closeIt()
	if c.note(s, call, err); ofi.ErrnoOf(err) != ofi.ErrAgain {
		s.depart()
	}
}

func (c *chaos) crash(s *side) {
	c.note(s, history.Call{Op: history.Crash}, c.provider.Crash(s.name))
	s.crashed = true
	s.depart()
}

func (s *side) depart() {
	s.departed = true
	for _, buf := range s.sources {
		scribbleOn(buf)
	}
}

func (c *chaos) idle() {
	c.provider.Settle()
	for moved := true; moved; {
		before := len(c.calls)
		for _, s := range c.sides {
			if !s.departed {
				c.poll(s)
				c.pollEvents(s)
			}
		}
		news := slices.DeleteFunc(c.calls[before:], func(call history.Call) bool { return len(call.Entries)+len(call.Events) == 0 })
		c.calls, moved = c.calls[:before+len(news)], len(news) > 0
	}
	c.calls = append(c.calls, history.Call{Op: history.Idle})
}

func (c *chaos) recoverAll() {
	for _, s := range c.sides {
		found, err := c.provider.Recover(s.name)
		// An empty message has no byte to be known by.
		if err != nil || slices.ContainsFunc(found, func(m ofi.Recovered) bool { return len(m.Data) == 0 }) {
			continue
		}
		call := history.Call{Op: history.Recover}
		for _, m := range found {
			id, _ := identify(m.Data)
			call.Recovered = append(call.Recovered, id)
		}
		c.note(s, call, nil)
	}
}
