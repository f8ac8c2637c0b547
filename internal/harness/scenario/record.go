package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// The notes that say what the fields of a line cannot.
const (
	noteBlocking     = "blocking"
	noteOverslept    = calls.OversleptNote
	noteStillAsleep  = "still asleep"
	noteSleptOnError = "still asleep, though the errors have risen since it began"
	noteConfirmed    = "confirmed by a long wait"
)

// maxNote is how many characters of a provider's own words a line keeps.
const maxNote = 500

// firstLine is the line of a saved history's first call, after the header.
const firstLine = 2

func (s *session) realName(name ofi.Addr) ofi.Addr {
	if name == "" {
		return ""
	}
	return name + s.suffix
}

func (s *session) shortName(name ofi.Addr) ofi.Addr {
	return ofi.Addr(strings.TrimSuffix(string(name), string(s.suffix)))
}

// asked returns the line for a request, still without its answer, if it gets one.
func asked(name ofi.Addr, req worker.Request) (_ history.Call, ok bool) {
	call, ok := req.Line()
	if call.Endpoint = name; req.Is(history.Insert, history.Remove) {
		call.Endpoint, call.AV = "", string(name)
	}
	if req.Block {
		call.Note = noteBlocking
	}
	return call, ok
}

// answered completes a line from its reply.
func (s *session) answered(ep *endpoint, call *history.Call, reply worker.Reply) {
	call.Result = ofi.Errno(reply.Result)
	if call.Result == ofi.ErrIO {
		call.Note = fmt.Sprintf("%.*s", maxNote, reply.Note)
	}
	switch call.Op {
	case history.Open:
		config, defaults := reply.Config(), history.DefaultConfig()
		config.Type = call.Config.Type
		config.TxSize, config.RxSize = cmp.Or(config.TxSize, defaults.TxSize), cmp.Or(config.RxSize, defaults.RxSize)
		call.Config, call.Binding = &config, s.bindingOf(ep, config)
		config.Caps, config.Counters, config.Order, config.Limits = 0, ofi.CountKinds{}, 0, ofi.OrderLimits{}
	case history.Register:
		call.OneSided.Remote = ofi.Remote(reply.Remote)
	case history.Look:
		call.OneSided.Content = reply.Seen()
	case history.Count:
		if call.Result == ofi.OK {
			call.OneSided.Value, call.OneSided.Errors = ofi.Some(reply.Value), ofi.Some(reply.Errors)
		}
	case history.Insert:
		if reply.Index != nil {
			call.Index = ofi.Some(*reply.Index)
		}
	case history.Read:
		for _, found := range reply.Entries {
			entry := found.Recorded()
			entry.Source = s.shortName(entry.Source)
			if entry.Msg != 0 && s.message(entry.Msg) == nil { // a payload that nobody sent
				entry.Msg, entry.Corrupt = 0, true
			}
			call.Entries = append(call.Entries, entry)
		}
	case history.Events:
		for _, event := range reply.Events {
			call.Events = append(call.Events, ofi.Event{Kind: ofi.EventKind(event.Kind), Peer: s.shortName(event.Peer)})
		}
	case history.Peek:
		if reply.Found != nil {
			found := reply.Found.Recorded()
			found.Source = s.shortName(found.Source)
			call.Found = &found
		}
	case history.Credits:
		if call.Result == ofi.OK {
			call.Credits = reply.Credits()
		}
	case history.Recover:
		for _, found := range reply.Entries {
			if m := s.message(found.Msg); m != nil && m.len == found.Len {
				call.Recovered = append(call.Recovered, found.Msg)
			}
		}
	}
}

// bindingOf returns the terms that the worker has promised or granted an endpoint, or nil if there are none.
func (s *session) bindingOf(ep *endpoint, granted ofi.Config) *history.Binding {
	var b history.Binding
	b.Source = s.Target.hello.Has(worker.FeatureEntrySource) && granted.Type == ofi.Connectionless
	if s.Target.hello.Has(worker.FeatureEntryTag) {
		b.Format = history.FormatTagged
	}
	if s.hasTable(ep) {
		b.AV = string(ep.name)
	}
	asked := ep.asked.Config()
	if asked.Caps&ofi.CapRMA != 0 {
		b.TxOrder, b.RxOrder, b.Limits = ofi.Some(granted.Order), ofi.Some(granted.Order), granted.Limits
		for _, limit := range []*int{&b.Limits.RAW, &b.Limits.WAR, &b.Limits.WAW} {
			if int64(*limit) > calls.MaxLen {
				*limit = ofi.NoLimit
			}
		}
	}
	for kind, counted := range asked.Counters {
		if counted {
			b.Counters[kind] = ofi.CountKind(kind).String()
		}
	}
	if b == (history.Binding{}) {
		return nil
	}
	return &b
}

// history returns the calls so far and the extra ones, numbered as in a saved file.
func (s *session) history(extra ...history.Call) *history.History {
	s.mu.Lock()
	calls := slices.Concat(s.calls, extra)
	s.mu.Unlock()
	slices.SortStableFunc(calls, func(a, b history.Call) int { return cmp.Compare(place(a), place(b)) })
	hello := s.Target.hello
	return arrange(history.History{Profile: s.Profile, Provider: cmp.Or(hello.Provider, hello.Name), Version: hello.Release}, calls)
}

// place orders the lines for a reader: a crash comes after the calls that it cut off.
func place(call history.Call) int64 {
	if call.Op == history.Crash {
		return call.End
	}
	return call.Start
}

// arrange numbers calls that are in order, and puts them under the header. If none
// overlap it drops their times, which would only make the file harder to read.
func arrange(header history.History, calls []history.Call) *history.History {
	h := &header
	h.Calls, h.Timed = calls, false
	for i := range calls {
		calls[i].Line = firstLine + i
		timed := calls[i].Start != 0
		h.Timed = h.Timed || timed && (calls[i].Unreturned || i > 0 && calls[i].Start <= calls[i-1].End)
	}
	if !h.Timed {
		for i := range calls {
			calls[i].Start, calls[i].End = 0, 0
		}
	}
	return h
}

// without returns a copy of the history that lacks some calls.
func without(h *history.History, drop func(history.Call) bool) *history.History {
	return arrange(*h, slices.DeleteFunc(slices.Clone(h.Calls), drop))
}
