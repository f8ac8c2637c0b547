package contract

import "github.com/ofispec/ofispec/internal/calls"

// batch is the posts with more that are an endpoint's latest in one direction. They are withheld.
type batch struct {
	first *calls.Action // nil if there are none
	from  uint64        // its serial
}

func (e *Endpoint) batch(post *calls.Action) *batch { return &e.batches[bit(post.Op == calls.Recv)] }

func (s *State) withheld(p *Post) bool {
	b := s.Endpoint(p.From()).batch(p.Call)
	return b.first != nil && p.serial >= b.from
}

// noteBatch starts or ends a batch, after a post that was accepted or refused.
func (j *judge) noteBatch() {
	a := j.a
	switch open := j.Endpoint(a.Endpoint).batch(a).first != nil; {
	case !open && j.made != 0 && a.Is(calls.More) && !j.MoreIsHint:
		*j.editEndpoint(a.Endpoint).batch(a) = batch{a, j.serial}
	case open && (j.made == 0 || !a.Is(calls.More)):
		*j.editEndpoint(a.Endpoint).batch(a) = batch{}
	}
}

func (j *judge) mayLeaveBatches(e *Endpoint) {
	for _, b := range e.batches {
		if b.first != nil {
			j.breaks(MoreFollows, "at idle, %v has posted %v with more, and nothing without it since. The provider may wait for the rest.", e, b.first)
		}
	}
}
