package simulator

import (
	"encoding/binary"

	"github.com/ofispec/ofispec/internal/contract"
)

// AppendKey appends all that bears on the future and that the calls so far, with their answers, do not determine.
// After the same calls and answers, providers with one key offer the same choices with the same outcomes.
func (s Steered) AppendKey(b []byte) []byte {
	k := key(s.model.AppendKey(b, &contract.Lens{Label: func(p *contract.Post) uint64 { return uint64(p.Call.Context) }}))
	h := &s.habits
	k.fates(h.echo, h.headOfLine, h.truncationBreaks, h.errorsOvertake, h.reportsDeath, h.reusesKeys, h.oddKeys, h.looseAccess, h.countsAll, h.ignoresOldErrors)
	k.flags(s.idleTried)
	for _, e := range s.opened {
		k.endpoint(e)
	}
	for h := contract.Handle(1); int(h) <= len(s.counters); h++ {
		c := s.counters[h]
		k.numbers(int(c.Value), int(c.Errors), int(c.shown))
	}
	for _, post := range s.Unfinished() {
		k.post(post.transfer)
	}
	return k
}

type key []byte

func (k *key) numbers(numbers ...int) {
	for _, n := range numbers {
		*k = binary.AppendVarint(*k, int64(n))
	}
}

func (k *key) fates(fates ...fate) {
	for _, f := range fates {
		*k = append(*k, byte(f))
	}
}

func (k *key) flags(flags ...bool) {
	for _, on := range flags {
		k.fates(fateOf(on))
	}
}

func (k *key) bytes(b []byte) {
	k.numbers(len(b))
	*k = append(*k, b...)
}

func (k *key) endpoint(e *endpoint) {
	k.fates(e.missesDeath)
	k.flags(e.unowned, e.heardOfDeath, e.disabled)
	k.numbers(int(e.whims>>32), int(uint32(e.whims)), len(e.lateErrors), len(e.denials))
	for _, name := range e.lateErrors {
		k.numbers(int(name))
	}
	for _, name := range e.denials {
		k.numbers(int(name))
	}
	for _, to := range e.opened {
		k.numbers(e.queued[hiddenQueue{to, false}], e.queued[hiddenQueue{to, true}])
	}
	kept := e.intact()
	k.numbers(len(kept))
	for _, p := range kept {
		k.numbers(int(p.Context), p.offset, e.endpoints[p.Source].number)
		k.bytes(p.Data)
	}
}

func (k *key) post(t transfer) {
	p := t.common()
	k.numbers(p.shown.serial)
	k.fates(p.droppable)
	k.flags(p.counted, p.live(), p.tracked(), p.holding.inPool())
	if s, ok := t.(sent); ok {
		o := s.leaving()
		k.fates(o.fragile, o.tardy)
		k.flags(o.flushed, o.succeeded)
	}
	switch t := t.(type) {
	case *message:
		k.fates(t.held, t.rejectable)
		k.flags(t.copied, t.matched, t.finished, t.postedAt < t.owner.settles)
		k.bytes(t.data)
	case *access:
		k.fates(t.picky)
		k.flags(t.copied, t.finished, t.denied)
		k.numbers(t.tears, t.repeats, int(t.old>>32), int(uint32(t.old)))
		k.bytes(t.buf)
	case *receive:
		k.fates(t.movesOn)
		k.flags(t.used)
		k.numbers(t.room)
	}
}
