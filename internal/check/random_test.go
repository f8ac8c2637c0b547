package check_test

import (
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// walker makes a small legal history by a random walk through the model.
type walker struct {
	*rand.Rand
	profile refmodel.Profile
	state   refmodel.State
	calls   []history.Call

	names                []ofi.Addr
	dead                 map[ofi.Addr]bool
	connected, reuse     bool
	tags, multis, levels bool
	// anyPair has any endpoint send to any, itself included, and someIDs leaves the id out of some sends.
	anyPair, someIDs bool
	// refuses has posts refused several times over, and delivers most sends made at that level.
	refuses, delivers bool
	rare              []history.Op
	sends, receives   int
	reserved          []ofi.Context
	shape
	features
	rma
}

// shape bounds a random history: its posts of each direction, its calls, and how long the slowest take.
type shape struct{ mostPosts, mostCalls, slowest int }

// The naive search can judge most small histories, and no wide one.
var small, wide = shape{4, 24, 35}, shape{10, 110, 600}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (w *walker) oneIn(n int) bool { return w.IntN(n) == 0 }

func randomHistory(r *rand.Rand, size shape) (*history.History, refmodel.Profile) {
	w := &walker{Rand: r, shape: size, profile: refmodel.Strict(), names: []ofi.Addr{"A", "B"}, dead: map[ofi.Addr]bool{}}
	h := &history.History{Profile: history.Strict}
	if w.profile.MaxGap = w.IntN(2); w.oneIn(2) {
		h.Profile, h.Version = history.Libfabric, pick(r, "", "2.6", "1.17")
		w.profile, _ = refmodel.ProfileOf(h.Profile, h.Version)
	}
	w.state = refmodel.Initial(w.profile)
	w.connected, w.reuse, w.tags, w.multis, w.levels = w.oneIn(3), w.oneIn(5) || size == wide && w.oneIn(2), w.oneIn(3), w.oneIn(3), !w.oneIn(4)
	w.anyPair, w.someIDs = !w.connected && w.oneIn(5), w.oneIn(10)
	for _, op := range []history.Op{history.Peek, history.Credits, history.Wait, history.Cancel, history.Cancel, history.Commit,
		history.Finish, history.Shutdown, history.Shutdown, history.Close, history.Crash, history.Recover, history.Touch, history.Unfilled} {
		if w.oneIn(3) {
			w.rare = append(w.rare, op)
		}
	}
	config := ofi.Config{TxSize: 2, RxSize: 2, InjectSize: 2, MinMultiRecv: w.IntN(3)}
	if w.connected {
		config.Type = ofi.Connected
	} else if w.oneIn(2) {
		w.names = append(w.names, "C")
	}
	w.refuses, w.delivers = w.oneIn(6), w.oneIn(4)
	w.chooseFeatures()
	w.chooseOneSided()
	for _, name := range w.names {
		w.do(history.Call{Op: history.Open, Endpoint: name, Config: &config, Binding: w.bind(name)})
	}
	if w.insertPeers(); w.connected {
		w.do(history.Call{Op: history.Connect, Endpoint: "A", Peer: "B"})
	}
	w.openRegions()
	for range 8 + w.IntN(w.mostCalls) {
		w.hiddenSteps(w.IntN(5))
		c := w.adorn(w.draw())
		w.refuse(c)
		w.call(c)
	}
	for range 12 * w.IntN(2) {
		w.hiddenSteps(3)
		w.call(w.adorn(history.Call{Op: pick(r, history.Read, history.Read, history.Events), Endpoint: pick(r, w.names...)}))
	}
	w.call(history.Call{Op: history.Idle})
	h.Calls = w.calls
	return h, w.profile
}

// refuse may have a post give again a few times, with idles between, or give an error that belongs to no post.
func (w *walker) refuse(c history.Call) {
	if !w.refuses || w.dead[c.Endpoint] {
		return
	}
	if c.Op == history.Read && w.oneIn(8) {
		c.Entries = []history.Entry{{Entry: ofi.Entry{Kind: pick(w.Rand, ofi.EntrySend, ofi.EntryRecv), Err: ofi.ErrIO}}}
		w.do(c)
	}
	for n := w.IntN(4); n > 0 && (c.Op == history.Send || c.Op == history.Recv || c.Op == history.Put); n-- {
		c.Result, c.Msg = ofi.ErrAgain, 0
		if w.do(c); !w.oneIn(4) {
			w.do(history.Call{Op: history.Idle})
		}
	}
}

func (w *walker) hiddenSteps(n int) {
	for ; n > 0; n-- {
		if steps := w.state.Steps(); len(steps) > 0 {
			step := pick(w.Rand, steps...)
			if w.state = w.state.Take(step); step.Kind >= refmodel.Write && !w.oneIn(8) {
				n++ // a byte is little progress
			}
		}
	}
}

func (w *walker) do(c history.Call) {
	if next, _ := w.state.Apply(&c); len(next) > 0 {
		w.state, w.calls = pick(w.Rand, next...), append(w.calls, c)
		if c.Found != nil && c.Reserve && !c.Discard {
			w.reserved = append(w.reserved, c.Context)
		}
	}
}

// call makes the call with a legal result, preferring one that says something.
func (w *walker) call(c history.Call) {
	if w.dead[c.Endpoint] && c.Op != history.Recover {
		return
	}
	answers := w.state.Answers(c)
	dull := func(c history.Call) bool {
		return c.Result != ofi.OK && (c.Result != ofi.ErrPendingSends || c.OneSided != nil) || (c.Op == history.Read || c.Op == history.Events) && len(c.Entries)+len(c.Events) == 0
	}
	if !w.oneIn(12) && (c.Op != history.Peek || w.oneIn(2)) {
		answers = slices.DeleteFunc(answers, dull)
	}
	if len(answers) > 0 {
		w.do(pick(w.Rand, answers...))
		w.dead[c.Endpoint] = w.dead[c.Endpoint] || c.Op == history.Crash
	}
}

func (w *walker) context(count int) ofi.Context {
	if w.reuse {
		return ofi.Context(w.IntN(3))
	}
	return ofi.Context(count)
}

func (w *walker) draw() history.Call {
	c := history.Call{Endpoint: pick(w.Rand, w.names...)}
	if w.tags && !w.oneIn(4) {
		c.Tag = ofi.Some(uint64(w.IntN(2)))
	}
	switch n := w.IntN(12); {
	case n < 3 && w.sends < w.mostPosts:
		w.sends++
		if c.Op, c.Peer = history.Send, "B"; c.Endpoint == "B" {
			c.Endpoint = "A"
			if w.oneIn(3) {
				c.Endpoint, c.Peer = "B", "A"
			}
		}
		c.Context, c.Msg, c.Len = w.context(w.sends), history.MsgID(w.sends), w.IntN(4)
		if w.anyPair {
			c.Endpoint, c.Peer = pick(w.Rand, w.names...), pick(w.Rand, "B", pick(w.Rand, w.names...))
		}
		if w.someIDs && w.oneIn(2) {
			c.Msg = 0
		}
		if w.levels {
			c.Level, c.Inject, c.Quiet = ofi.Level(w.IntN(6)), w.oneIn(4), w.oneIn(6)
		}
		if w.delivers && !w.oneIn(4) {
			c.Level = ofi.LevelDelivery
		}
		if w.oneSided && !w.oneIn(3) {
			return w.aimAtRegion(c)
		}
	case n < 6 && w.receives < w.mostPosts:
		w.receives++
		c.Op, c.Endpoint, c.Context = history.Recv, pick[ofi.Addr](w.Rand, "B", "B", "B", "B", "A"), w.context(10+w.receives)
		c.Len, c.Multi, c.Persistent = 1+w.IntN(4), w.multis && !w.oneIn(3), w.oneIn(3)
		if c.Tag.Present && w.oneIn(2) {
			c.Ignore = 1
		}
		if w.anyPair && w.oneIn(2) {
			c.Peer = pick(w.Rand, w.names...)
		} else if !w.connected && w.oneIn(6) {
			c.Peer = "A"
		}
	case n < 8 && len(w.rare) > 0:
		return w.drawRare(c)
	default:
		c = history.Call{Op: pick(w.Rand, history.Read, history.Read, history.Read, history.Events), Endpoint: c.Endpoint}
		if w.oneIn(8) {
			c = history.Call{Op: history.Idle}
		}
	}
	return c
}

func (w *walker) drawRare(peek history.Call) history.Call {
	c := history.Call{Op: pick(w.Rand, w.rare...), Endpoint: peek.Endpoint}
	switch c.Op {
	case history.Peek:
		c.Endpoint, c.Tag = "B", peek.Tag
	case history.Register:
		return w.register(c.Endpoint)
	case history.Deregister:
		return w.deregister()
	case history.Wait:
		c.Credits.Tx = ofi.Some(1 + w.IntN(2))
	case history.Cancel, history.Touch, history.Unfilled:
		if c.Context = w.context(1 + w.IntN(4)); c.Endpoint == "B" && !w.reuse {
			c.Context += 10
		}
	case history.Commit:
		c.Endpoint, c.Msg = "B", history.MsgID(1+w.IntN(3))
	case history.Close:
		c.Try = w.oneIn(2)
	case history.Recover:
		for id := range history.MsgID(w.sends) {
			if c.Endpoint = "B"; w.oneIn(2) {
				c.Recovered = append(c.Recovered, id+1)
			}
		}
	}
	return c
}

// blurHistory hides what a recorder may not know, which keeps a history legal.
func blurHistory(r *rand.Rand, h *history.History, size shape) {
	var calls []history.Call
	hideIDs := r.IntN(4) == 0
	for _, c := range h.Calls {
		c.Entries = slices.Clone(c.Entries)
		for i := range c.Entries {
			if c.Entries[i].Content, c.Entries[i].Old = nil, (ofi.Optional[uint64]{}); hideIDs {
				c.Entries[i].Msg = 0
			}
		}
		if last := len(calls) - 1; len(c.Entries) > 0 && len(calls[last].Entries) > 0 && calls[last].Endpoint == c.Endpoint && calls[last].Queue == c.Queue {
			calls[last].Entries = append(calls[last].Entries, c.Entries...)
		} else {
			calls = append(calls, c)
		}
	}
	h.Calls, h.Timed = calls, r.IntN(2) == 0
	blurEntries(r, h)
	var ready int64 // no call can begin before its open
	for i := range h.Calls {
		c := &h.Calls[i]
		if c.Op == history.Crash && r.IntN(2) == 0 {
			if before := &h.Calls[i-1]; (before.Endpoint == c.Endpoint || before.Queue != "" && len(before.Entries) == 0) && before.Op > history.Connect && (before.Op < history.Crash || before.Op == history.Discard) {
				neverReturn(before)
			}
		}
		if h.Timed {
			c.Start, c.End = int64(100+10*i), int64(100+10*i)
			if c.Op != history.Open && r.IntN(2) == 0 {
				early, late := pick(r, 10, 10, 10, 10, 2*small.slowest, size.slowest), pick(r, small.slowest, small.slowest, small.slowest, size.slowest)
				c.Start, c.End = max(ready, c.Start-r.Int64N(int64(early))), c.End+r.Int64N(int64(late))
			}
			if c.Op == history.Open {
				ready = c.Start + 1
			}
		}
	}
}

func neverReturn(c *history.Call) {
	c.Unreturned, c.Result, c.End = true, ofi.OK, 0
	c.Entries, c.Events, c.Found = nil, nil, nil
}

// corrupt changes one thing, which may or may not make the history illegal.
func corrupt(r *rand.Rand, h *history.History) {
	i := 2 + r.IntN(len(h.Calls)-2)
	c, other := &h.Calls[i], &h.Calls[2+r.IntN(len(h.Calls)-2)]
	switch n := r.IntN(10); {
	case n > 7 && (c.Op < history.Crash || c.Op > history.Idle && c.Op != history.Unfilled):
		neverReturn(c) // though its endpoint lives on
	case n == 0:
		h.Calls = slices.Delete(h.Calls, i, i+1)
	case n == 1 || n == 2:
		if n == 2 {
			other = &h.Calls[i-1]
		}
		*c, *other = *other, *c
		c.Start, c.End, other.Start, other.End = other.Start, other.End, c.Start, c.End
	case n == 3 && r.IntN(2) == 0 && other.Endpoint != "" && other.Op != history.Open:
		seen := history.Call{Op: history.Read, Endpoint: other.Endpoint, Start: c.Start, End: c.Start}
		switch other.Op {
		case history.Recv:
			seen.Op, seen.Context = history.Unfilled, other.Context
		case history.Peek:
			seen.Op, seen.Tag, seen.Result = history.Peek, other.Tag, ofi.ErrAgain
		}
		h.Calls = slices.Insert(h.Calls, i, seen)
	case n == 3:
		h.Calls = slices.Insert(h.Calls, i, history.Call{Op: history.Idle, Start: c.Start, End: c.Start})
	case n > 5 && corruptSecond(r, c), n != 4 && corruptOneSided(r, c):
	case len(c.Entries) > 0:
		corruptEntry(r, &c.Entries[r.IntN(len(c.Entries))])
	case c.Op == history.Send:
		c.Level, c.Len = ofi.Level(r.IntN(6)), pick(r, c.Len, r.IntN(4))
	case c.Op == history.Recv:
		c.Len = r.IntN(5)
	case c.Op < history.Crash && c.Op > history.Events && !c.Unreturned:
		c.Result, c.Found = ofi.Errno(r.IntN(int(ofi.ErrPendingSends)+1)), nil
	default:
		corrupt(r, h)
	}
}

func corruptEntry(r *rand.Rand, e *history.Entry) {
	switch r.IntN(7) {
	case 6:
		e.Data, e.Source = otherData(e.Data), pick(r, e.Source, "")
	case 0:
		e.Err = pick(r, ofi.OK, ofi.ErrTruncated, ofi.ErrCanceled, ofi.ErrPeerGone)
	case 1:
		e.Context = max(e.Context+2*ofi.Context(r.IntN(2)), 1) - 1
	case 2:
		e.Msg = history.MsgID(r.IntN(5))
	case 3:
		e.Release = !e.Release
	case 4:
		e.Offset = ofi.Some(r.IntN(4))
	default:
		e.Corrupt = true
	}
}
