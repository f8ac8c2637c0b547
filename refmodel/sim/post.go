package sim

import (
	"bytes"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// message is an accepted send.
type message struct {
	ofi.Send
	id       history.MsgID
	key      ofi.Context
	from, to *endpoint
	// data is the application's own buffer until it is copied.
	data     []byte
	queue    hiddenQueue
	postedAt int // by the count of settles

	// What the seed has in store for it.
	held, fragile, droppable bool

	copied, arrived, claimed, matched, lost         bool
	truncated, canceled, ended, succeeded, finished bool
}

// receive is an accepted receive.
type receive struct {
	ofi.Recv
	buf []byte
	// end is where its last slice ends, and unread holds the messages that have
	// claimed it and whose entries are unread.
	end    int
	used   bool
	unread []*message

	movesOn, droppable bool
}

func (e *endpoint) Send(buf []byte, opts ofi.Send) error {
	return e.do(func() error {
		if opts.Level > ofi.LevelCommit {
			return ofi.ErrInvalid
		}
		to := e.target(opts.To)
		call := history.Call{
			Op: history.Send, Endpoint: e.name, Peer: opts.To, Context: e.lastKey + 1, Len: len(buf),
			Tag: opts.Tag, Level: opts.Level, Inject: opts.Inject,
			Quiet: opts.Quiet && e.profile.QuietIsSilent, // see succeedQuietly
		}
		if opts.Quiet && !call.Quiet && e.profile.Commit {
			call.Level = min(call.Level, ofi.LevelPersistent) // it is over once it is seen
		}
		if to == nil || e.tooLong(buf) || to.tooLong(buf) || opts.Inject && len(buf) > e.config.InjectSize {
			return e.decide(call, ofi.ErrInvalid, ofi.ErrClosed)
		}
		call.Peer, call.Msg = to.name, to.lastID+1
		queue := hiddenQueue{to: to, large: len(buf) > e.config.InjectSize}
		if err := e.post(call, to, e.config.TxSize-e.queued[queue]); err != nil {
			return err
		}
		to.lastID++
		e.enqueue(&message{
			Send: opts, id: call.Msg, key: call.Context, from: e, to: to, data: buf, queue: queue, postedAt: e.settles,
			held: e.chance(e.habits.hold), fragile: e.chance(e.habits.lose), droppable: e.drawDroppable(),
		})
		return nil
	})
}

func (e *endpoint) tooLong(buf []byte) bool { return e.config.MaxLen > 0 && len(buf) > e.config.MaxLen }

func (e *endpoint) drawDroppable() bool {
	return !e.profile.FlushOnBreak && e.chance(e.habits.withhold)
}

// post accepts or refuses a post for a queue with this much room.
func (e *endpoint) post(call history.Call, to *endpoint, room int) error {
	results := e.excuses(to)
	if room <= 0 && e.broken() {
		results = append(results, ofi.ErrClosed) // the queue may never drain
	}
	if room <= 0 || e.chance(e.habits.refuse) {
		results = append(results, ofi.ErrAgain)
	}
	result := e.decide(call, append(results, ofi.OK, ofi.ErrClosed, ofi.ErrInvalid, ofi.ErrUnsupported)...)
	if result == ofi.OK {
		e.lastKey++
	}
	return asError(result)
}

func (e *endpoint) enqueue(m *message) {
	e.sends[m.key], e.messages[m.id] = m, m
	e.queued[m.queue]++
	if m.Inject {
		m.copy()
	}
	if m.to.gone {
		m.lost = true
	} else {
		m.to.unmatched = append(m.to.unmatched, m)
	}
	m.update()
}

// copy reads the source buffer, unless that has been done.
func (m *message) copy() {
	if !m.copied {
		m.data, m.copied = bytes.Clone(m.data), true
	}
}

// update draws the consequences once m is matched or lost, or its send has ended.
func (m *message) update() {
	from := m.from
	if !m.matched && !m.lost {
		return
	}
	if i := slices.Index(m.to.unmatched, m); i >= 0 {
		m.to.unmatched = slices.Delete(m.to.unmatched, i, i+1)
	}
	if m.lost && m.ended {
		delete(from.messages, m.id)
	}
	if m.finished || !m.ended && !m.Quiet {
		return
	}
	m.finished = true
	from.queued[m.queue]--
	owesEvent := from.profile.LateErrors && from.config.Type == ofi.Connectionless &&
		!m.matched && m.to.gone && (m.succeeded || m.Quiet)
	if owesEvent && !slices.Contains(from.lateErrors, m.to.name) {
		from.lateErrors = append(from.lateErrors, m.to.name)
	}
}

// succeedQuietly ends a quiet send whose message is seen. Where such a send
// can fail, its error entry may have any context, and so the model could not
// tell which send an entry ends. There the model is given an ordinary send, and
// its success entry is read here and thrown away.
func (e *endpoint) succeedQuietly(m *message) {
	read := e.call(history.Read)
	read.Entries = []history.Entry{{Entry: ofi.Entry{Kind: ofi.EntrySend, Context: m.key}}}
	fails := m.truncated && e.chance(e.habits.lose)
	if e.profile.QuietIsSilent || !fails && e.allows(read) {
		delete(e.sends, m.key)
	}
}

func (e *endpoint) Recv(buf []byte, opts ofi.Recv) error {
	return e.do(func() error {
		call := filtered(e.call(history.Recv), opts.Filter)
		call.Context, call.Len, call.Multi = e.lastKey+1, len(buf), opts.Multi
		if err := e.post(call, nil, e.rxRoom()); err != nil {
			return err
		}
		e.overwrite(buf)
		e.receives[call.Context] = &receive{
			Recv: opts, buf: buf, movesOn: e.chance(e.habits.moveOn), droppable: e.drawDroppable(),
		}
		return nil
	})
}

func filtered(call history.Call, filter ofi.Filter) history.Call {
	call.Peer, call.Tag, call.Ignore = filter.From, filter.Tag, filter.Ignore
	return call
}

func (e *endpoint) Cancel(post ofi.Context) error {
	return e.do(func() error {
		if !e.profile.PromptCancel && e.chance(e.habits.refuse) {
			return ofi.ErrAgain
		}
		keys := e.keysOf(post)
		if len(keys) == 0 || post == 0 && e.chance(e.habits.refuse) {
			return nil
		}
		call := e.call(history.Cancel)
		call.Context = oneOf(e.random, keys...)
		if m := e.sends[call.Context]; m != nil {
			m.canceled = true
		}
		return asError(e.decide(call, ofi.OK))
	})
}

// keysOf returns the keys of the outstanding posts that hold this context.
func (e *endpoint) keysOf(post ofi.Context) []ofi.Context {
	var keys []ofi.Context
	for key, m := range e.sends {
		if m.Context == post && !m.Quiet {
			keys = append(keys, key)
		}
	}
	for key, r := range e.receives {
		if r.Context == post {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys) // a map's order is not the seed's
	return keys
}

func (e *endpoint) Commit(receipt ofi.Receipt) error {
	return e.do(func() error {
		call := e.call(history.Commit)
		call.Msg = history.MsgID(receipt)
		if !e.profile.Commit {
			return ofi.ErrUnsupported
		}
		return asError(e.decide(call, ofi.OK, ofi.ErrInvalid))
	})
}
