package faults

import (
	"errors"

	"github.com/ofispec/ofispec/ofi"
)

// completesTwice reports both the local and the remote completion of a send.
func completesTwice(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	if entry.Kind == ofi.EntrySend && entry.Err == ofi.OK && entry.Context != 0 {
		return []ofi.Entry{entry, entry}
	}
	return []ofi.Entry{entry}
}

// leaksContextBit keeps a private flag in a spare bit of a send's context, and
// forgets to clear it.
func leaksContextBit(_ *endpoint, entry ofi.Entry) []ofi.Entry {
	if entry.Kind == ofi.EntrySend {
		entry.Context ^= 1 << 62
	}
	return []ofi.Entry{entry}
}

// postsWhatItRefuses notices that it is out of tag space only after it has
// queued the message.
func postsWhatItRefuses(inner ofi.Endpoint, buf []byte, opts ofi.Send) error {
	err := inner.Send(buf, opts)
	if err == nil && opts.Tag.Present {
		return ofi.ErrAgain
	}
	return err
}

// ignoresQuiet gives every send an entry.
func ignoresQuiet(inner ofi.Endpoint, buf []byte, opts ofi.Send) error {
	opts.Quiet = opts.Quiet && !opts.Inject
	return inner.Send(buf, opts)
}

// completesEarly reports success as soon as the source is copied, whatever the level.
func completesEarly(inner ofi.Endpoint, buf []byte, opts ofi.Send) error {
	opts.Level = ofi.LevelInject
	return inner.Send(buf, opts)
}

// commitsForTheApplication takes a placed message for a committed one.
func commitsForTheApplication(inner ofi.Endpoint, buf []byte, opts ofi.Send) error {
	opts.Level = min(opts.Level, ofi.LevelPersistent)
	return inner.Send(buf, opts)
}

// doesNothing accepts every post and never looks at it again. No single call
// of it is illegal; only idle gives it away.
func doesNothing(e *endpoint) ofi.Endpoint {
	e.send = func([]byte, ofi.Send) error { return nil }
	e.recv = func([]byte, ofi.Recv) error { return nil }
	return e
}

// forgetsEmptySend completes a send when its last byte goes, so never if it has none.
func forgetsEmptySend(inner ofi.Endpoint, buf []byte, opts ofi.Send) error {
	opts.Quiet = opts.Quiet || len(buf) == 0
	return inner.Send(buf, opts)
}

// takesSlowPeerForDead has a timeout so short that every third send runs into it.
func takesSlowPeerForDead(e *endpoint) ofi.Endpoint {
	sends := 0
	e.entries.rewrite = each(func(entry ofi.Entry) []ofi.Entry {
		if entry.Kind == ofi.EntrySend && entry.Err == ofi.OK {
			if sends++; sends%3 == 0 {
				entry.Err = ofi.ErrPeerGone
			}
		}
		return []ofi.Entry{entry}
	})
	return e
}

// neverFailsASend retries for ever where it should give up.
func neverFailsASend(e *endpoint, entry ofi.Entry) []ofi.Entry {
	if entry.Kind == ofi.EntrySend && entry.Err != ofi.OK && e.Config().Type == ofi.Connectionless {
		return nil
	}
	return []ofi.Entry{entry}
}

// refusesEmptySend takes an empty buffer for a missing one.
func refusesEmptySend(inner ofi.Endpoint, buf []byte, opts ofi.Send) error {
	if len(buf) == 0 {
		return ofi.ErrInvalid
	}
	return inner.Send(buf, opts)
}

// hidesPendingSends cancels outstanding sends at shutdown and says that all is well.
func hidesPendingSends(e *endpoint) ofi.Endpoint { return forgivingShutdown{e} }

type forgivingShutdown struct{ *endpoint }

func (e forgivingShutdown) Shutdown() error {
	if err := e.endpoint.Shutdown(); !errors.Is(err, ofi.ErrPendingSends) {
		return err
	}
	return nil
}

// deliversToABounceBuffer acknowledges a message once it is in a buffer of its
// own, and copies it out only when the receiver reads its entry.
func deliversToABounceBuffer(e *endpoint) ofi.Endpoint {
	bounces := map[ofi.Context][]byte{}
	e.recv = func(buf []byte, opts ofi.Recv) error {
		if opts.Multi || opts.Persistent || opts.Context == 0 {
			delete(bounces, opts.Context)
		} else {
			buf = make([]byte, len(buf))
			bounces[opts.Context] = buf
		}
		return e.Endpoint.Recv(buf, opts)
	}
	e.entries.rewrite = each(func(entry ofi.Entry) []ofi.Entry {
		if bounce := bounces[entry.Context]; entry.Kind == ofi.EntryRecv && bounce != nil {
			copy(e.receives[entry.Context].buf, bounce[:entry.Len])
		}
		return []ofi.Entry{entry}
	})
	return e
}

// deliversToTheDeparted takes a send for done once its connection is of no more use.
func deliversToTheDeparted(e *endpoint, entry ofi.Entry) []ofi.Entry {
	if entry.Kind == ofi.EntrySend && entry.Context != 0 && e.Config().Type == ofi.Connectionless {
		entry.Err = ofi.OK
	}
	return []ofi.Entry{entry}
}
