package engine

import (
	"context"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/ofi"
)

// completions holds what the application has yet to read.
type completions struct {
	entries queue[completion]
	// With maxEntries unread, messages stay in their rings: the endpoint is stalled.
	maxEntries int
	stalled    bool
	polls      uint64

	// Receipts count up from a base that no other endpoint is near, in the order read.
	receiptBase, receiptGiven, receiptRead ofi.Receipt

	events       queue[ofi.Event]
	unreadErrors map[ofi.Addr]bool
}

// completion is an entry, and the credit that reading it returns.
type completion struct {
	ofi.Entry
	send     *send
	endsRecv bool
}

func newCompletions(id host.ID, maxEntries int) completions {
	base := ofi.Receipt(id) << (63 - host.IDBits)
	return completions{
		maxEntries:  maxEntries,
		receiptBase: base, receiptGiven: base, receiptRead: base,
		unreadErrors: map[ofi.Addr]bool{},
	}
}

// reportLoss queues an error event, unless one for that peer is still unread.
func (c *completions) reportLoss(peer ofi.Addr) {
	if !c.unreadErrors[peer] {
		c.unreadErrors[peer] = true
		*c.events.push() = ofi.Event{Kind: ofi.EventError, Peer: peer}
	}
}

// Read implements [ofi.Endpoint].
func (e *Endpoint) Read(ctx context.Context, entries []ofi.Entry) (int, error) {
	e.lock()
	defer e.unlock()
	if e.phase == open && len(entries) == 0 {
		return 0, invalid("Read needs room for an entry")
	}
	n, err := e.awaitInto(ctx, goal{kind: anEntry}, entries)
	if err != nil {
		return 0, err
	}
	return n + e.takeEntries(entries[n:]), nil
}

func (e *Endpoint) takeEntries(entries []ofi.Entry) int {
	n := min(len(entries), e.entries.len())
	for i := range n {
		c := e.entries.pop()
		entries[i] = c.Entry
		e.receiptRead = max(e.receiptRead, c.Receipt)
		if c.endsRecv {
			e.rxCredits++
		}
		if s := c.send; s != nil {
			s.unread = false
			e.recycle(s)
		}
	}
	if e.stalled && e.entries.len() < e.maxEntries {
		e.stalled = false
		e.heatAll()
	}
	return n
}

// PollEvents implements [ofi.Endpoint].
func (e *Endpoint) PollEvents(events []ofi.Event) (int, error) {
	e.lock()
	defer e.unlock()
	if e.phase != open {
		return 0, ofi.ErrClosed
	}
	e.progress()
	return e.takeEvents(events), nil
}

// ReadEvents implements [ofi.Endpoint].
func (e *Endpoint) ReadEvents(ctx context.Context, events []ofi.Event) (int, error) {
	e.lock()
	defer e.unlock()
	if e.phase == open && len(events) == 0 {
		return 0, invalid("ReadEvents needs room for an event")
	}
	if err := e.await(ctx, goal{kind: anEvent}); err != nil {
		return 0, err
	}
	return e.takeEvents(events), nil
}

func (e *Endpoint) takeEvents(events []ofi.Event) int {
	n := min(len(events), e.events.len())
	for i := range n {
		events[i] = *e.events.pop()
		delete(e.unreadErrors, events[i].Peer)
	}
	return n
}
