package onesided

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/ofi"
)

// write replaces the bytes of a place with a content whose offsets count from its start.
func (s *State) write(at place, content image) {
	memory := s.memories.Edit(at.memory)
	*memory = memory.replace(at.Span, content.cut(Span{0, at.Len()}, at.Lo))
}

// learn is write for the known bytes alone.
func (s *State) learn(at place, content image) {
	memory := s.memories.Edit(at.memory)
	*memory = memory.overlay(content.cut(Span{0, at.Len()}, at.Lo))
}

// read returns what a transfer, or for nil a look, must find at a place of a region, with offsets that count from its start.
func (s *State) read(r *Region, at place, reader *Transfer) image {
	if r.Call.OneSided.Unwatched {
		return nil
	}
	return s.steady(s.memories.At(at.memory).cut(at.Span, -at.Lo), at, reader)
}

// steady leaves out of a content the bytes of its place at which a reader may find anything.
func (s *State) steady(content image, at place, reader *Transfer) image {
	if len(content) == 0 {
		return nil
	}
	for h := range s.lists.All(key(sinkList, 0, 0, uint64(at.memory))) {
		content = content.replace(s.Transfer(h).sink.plus(-at.Lo), nil)
	}
	for _, word := range s.rivalsAt(at, reader) {
		content = content.replace(word.plus(-at.Lo), nil)
	}
	return content
}

// rivalsAt returns the bytes of a place where a race leaves anyone's guess: for an atomic those
// of a put in flight, and for any other reader those of an atomic in flight.
func (s *State) rivalsAt(at place, reader *Transfer) (found []Span) {
	if s.Core.WholeWords {
		return nil
	}
	op := calls.Atomic
	if reader != nil && reader.Call.Op == calls.Atomic {
		op = calls.Put
	}
	for h := range s.lists.All(key(targetList, 0, 0, 0)) {
		rival := s.Transfer(h)
		if rival.Call.Op != op || reader != nil && (s.precedes(rival, reader) || s.precedes(reader, rival)) {
			continue
		}
		for shared, shift := range s.shares(rival, at) {
			if op == calls.Atomic || rival.open.meets(shared) {
				found = append(found, shared.plus(shift))
			}
		}
	}
	return found
}

// Contested returns the offsets, among those of a Fetch or an Act, at which a race lets it find anything.
func (s *State) Contested(step Step) []Span {
	t := s.Transfer(step.Transfer)
	if t.raced {
		return []Span{step.Span}
	}
	at, _ := s.placeOf(step)
	return moved(s.rivalsAt(at, t), step.Lo-at.Lo)
}

// ContestedAt is [State.Contested] for a look at some offsets of a region.
func (s *State) ContestedAt(r *Region, offsets Span) []Span {
	whole := r.whole()
	return moved(s.rivalsAt(place{r.memory, offsets.plus(whole.Lo)}, nil), -whole.Lo)
}

func moved(all []Span, by int) []Span {
	for i := range all {
		all[i] = all[i].plus(by)
	}
	return all
}

// act takes the one step of an atomic.
func (s *State) act(t *Transfer, r *Region, at place) {
	x := t.Call.OneSided
	var old, now ofi.Optional[uint64]
	if at.Len() == calls.WordSize && !t.raced {
		old = s.read(r, at, t).word(0)
	}
	switch {
	case x.Fn == ofi.Sum || x.Fn == ofi.FetchSum:
		now = ofi.Optional[uint64]{Value: old.Value + x.Operand, Present: old.Present}
	case x.Fn != ofi.CompareSwap:
		old.Present = false
	case old == ofi.Some(x.Compare):
		now = ofi.Some(x.Operand)
	default:
		now = old
	}
	if s.write(at, wordImage(now)); x.Fn.Fetches() {
		t.content = wordImage(old)
	}
}

func (j *judge) mayLook() {
	r := j.named()
	if r == nil {
		return
	}
	x := j.a.OneSided
	if c, found := j.read(r, r.place(x.Remote.Addr, j.a.Len), nil).clash(imageOf(&x.Content, j.a.Len)); found {
		j.breaks(contract.RemoteBytes, "a look saw %02x at address %d of region %q, which holds %02x there.",
			c.seen, x.Remote.Addr+uint64(c.offset), x.Region, c.held)
	}
}

func (j *judge) look() {
	x := j.a.OneSided
	at := j.Region(j.RegionNamed(j.a)).place(x.Remote.Addr, j.a.Len)
	j.learn(at, j.steady(imageOf(&x.Content, j.a.Len), at, nil))
}

func (j *judge) store() {
	x := j.a.OneSided
	at := j.Region(j.RegionNamed(j.a)).place(x.Remote.Addr, j.a.Len)
	j.write(at, imageOf(&x.Content, j.a.Len))
	for h := range j.lists.All(key(targetList, 0, 0, 0)) {
		if t := j.Transfer(h); t.Call.Op == calls.Atomic && len(t.open) > 0 && !j.Core.WholeWords {
			for range j.shares(t, at) {
				j.transfers.Edit(h).raced = true
			}
		}
	}
}

// mayBring judges the bytes or the word in the entry of a get or an atomic.
func (j *judge) mayBring(t *Transfer) {
	x := j.a.OneSided
	if x == nil || t.phase != landed || !t.Call.Fetches() || t.spoiled {
		return
	}
	if t.Call.Op == calls.Atomic {
		if old := t.content.word(0); old.Present && x.Value.Present && old != x.Value {
			j.breaks(contract.Atomicity, "%v fetched %d, but its word held %d just before its step.", t.Call, x.Value.Value, old.Value)
		}
	} else if c, found := t.content.clash(imageOf(&x.Content, t.Call.Len)); found {
		j.breaks(contract.RemoteBytes, "%v brought %02x at offset %d, where it had read %02x.", t.Call, c.seen, c.offset, c.held)
	}
}
