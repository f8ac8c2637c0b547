package play

import (
	"hash/maphash"
	"slices"
	"time"
)

// sight is all that the application has been able to observe. Unless it has a race of its
// own, that determines its state: what its goroutines share is hidden, so no two calls are taken to commute.
type sight struct {
	trace maphash.Hash
	key   []byte
}

var seed = maphash.MakeSeed()

func see[T comparable](r *run, observed T) { maphash.WriteComparable(&r.trace, observed) }

// seeMemory is for when the application is about to run. It can read its buffers, even those that it should not.
func (r *run) seeMemory() {
	r.renewLoans(func(l loan) {
		see(r, [...]int{l.by.goroutine.number, l.by.number})
		r.trace.Write(l.Buf)
	})
	for _, region := range r.provider.Regions() {
		r.trace.Write(region)
	}
}

// State is a run between two moves.
type State interface {
	// Hash is equal for states from which the same can happen. If ranked, the same also takes as many hostile choices.
	Hash(ranked bool) uint64
}

func (r *run) Hash(ranked bool) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	r.key = r.provider.AppendKey(r.key[:0])
	h.Write(r.key)
	maphash.WriteComparable(&h, [...]uint64{r.trace.Sum64(), uint64(r.spins), uint64(r.nextTick), uint64(time.Since(r.since))})
	maphash.WriteComparable(&h, r.lingered)
	for _, l := range r.lent {
		h.Write(l.Buf)
	}
	for _, region := range r.provider.Regions() {
		h.Write(region)
	}
	for _, site := range r.vain {
		maphash.WriteComparable(&h, site)
	}
	if !ranked {
		return h.Sum64()
	}
	unfinished := r.provider.Unfinished()
	for _, m := range r.held {
		if i := slices.Index(unfinished, m.post); i >= 0 {
			maphash.WriteComparable(&h, i)
			maphash.WriteComparable(&h, m.late)
		} else if m.call != nil {
			maphash.WriteComparable(&h, ^m.call.goroutine.number)
		}
	}
	return h.Sum64()
}
