package scenario

import (
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// lookBehindDeliveries follows a read of the sender. For each message that it reported as delivered, it asks
// the receiver's worker whether the buffers that fit it are still empty, before a poll there can fill them.
func (s *session) lookBehindDeliveries(sender *endpoint) {
	s.mu.Lock()
	delivered := slices.DeleteFunc(sender.delivered, func(m *message) bool { return m.settled || m.len == 0 })
	sender.delivered = nil
	s.mu.Unlock()
	if s.Profile != history.Libfabric || !s.Target.hello.Has(worker.FeatureUnfilled) {
		return
	}
	for _, receiver := range s.endpoints {
		for _, context := range s.receivesFor(receiver, delivered) {
			s.call(receiver, worker.Request{Op: worker.OpOf(history.Unfilled), Context: context}, always)
		}
	}
}

// receivesFor returns the contexts of the endpoint's receives that one of the messages fits.
func (s *session) receivesFor(ep *endpoint, messages []*message) (contexts []ofi.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for context, p := range ep.posts {
		fits := func(m *message) bool { return m.to == ep.name && m.fits(p.Request) }
		if context != 0 && p.Is(history.Recv) && !ep.gone() && slices.ContainsFunc(messages, fits) {
			contexts = append(contexts, context)
		}
	}
	slices.Sort(contexts)
	return contexts
}

func (m *message) fits(recv worker.Request) bool {
	tagged := m.tag != nil
	return (recv.From == "" || recv.From == m.from) && tagged == (recv.Tag != nil) && (!tagged || (*m.tag^*recv.Tag)&^recv.Ignore == 0)
}
