package shm

// Signals is one end's view of the two status words of a link.
//
// No wake-up is lost because each end writes before it reads. One that stops
// polling calls Park and then looks once more; one that has published calls
// MustRing. Whichever comes second sees the other's store.
type Signals struct {
	own, peer *Word
	status    Status // the last value stored in own
	rung      Status // the peer's status when its bell was last rung
}

// Valid reports whether a correct peer could have written the status.
func (s Status) Valid() bool { return s&statusSignatureMask == statusSignature }

// Cancels returns a count that changes whenever the sender requests a cancel.
func (s Status) Cancels() uint16 { return uint16(s >> statusCancelsShift) }

// Peer returns the other end's status.
func (s *Signals) Peer() Status { return Status(s.peer.Load()) }

// Raise sets a flag of this end's status.
func (s *Signals) Raise(flag Status) { s.set(s.status | flag) }

// Park asks the other end to ring after its next write.
func (s *Signals) Park() { s.set((s.status + 1<<statusParksShift) | Parked) }

// Unpark withdraws that request, if it was made.
func (s *Signals) Unpark() {
	if s.status&Parked != 0 {
		s.set(s.status &^ Parked)
	}
}

// MustRing reports whether the other end has parked since it was last rung.
func (s *Signals) MustRing() bool {
	peer := s.Peer()
	if peer&Parked == 0 || peer == s.rung {
		return false
	}
	s.rung = peer
	return true
}

func (s *Signals) countCancel() {
	const mask = 0xffff << statusCancelsShift
	s.set(s.status&^mask | Status(s.status.Cancels()+1)<<statusCancelsShift)
}

func (s *Signals) set(status Status) {
	s.status = status
	s.own.Store(uint64(status))
}

// Full reports whether a knock word says that its endpoint wants no more peers.
func Full(knock *Word) bool { return knock.Load()&^knockCountMask == knockFull }

// SetFull changes what Full reports.
func SetFull(knock *Word, full bool) {
	var mark uint64
	if full {
		mark = knockFull
	}
	for done := false; !done; {
		old := knock.Load()
		done = knock.CompareAndSwap(old, old&knockCountMask|mark)
	}
}
