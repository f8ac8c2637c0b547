package store

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Most calls have few of the one-sided fields, so those are packed in groups, behind a bit for each group that is there.
const (
	hasBytes = 1 << iota
	hasRemote
	hasStep
	hasValues
	hasCounter
	hasRegion
	hasRest
)

func packOneSided(b []byte, x *calls.OneSided) []byte {
	c := &x.Content
	groups := hasRemote*bit(x.Remote != ofi.Remote{}) | hasBytes*bit(len(c.Bytes) > 0) |
		hasStep*bit(uint64(x.Fn)|x.Operand|x.Compare != 0) | hasValues*bit(x.Value.Present || x.Errors.Present) |
		hasCounter*bit(x.Counter != "") | hasRegion*bit(x.Region != "" || x.At.Present) |
		hasRest*bit(x.Access != 0 || x.Unwatched || c.Word.Present || c.Hash != "" || len(x.Parts)+len(c.Samples) > 0)
	if b = put(b, groups); groups&hasBytes != 0 {
		b = putText(b, c.Bytes)
	}
	if groups&hasRemote != 0 {
		b = put(b, x.Remote.Key, x.Remote.Addr)
	}
	if groups&hasStep != 0 {
		b = put(b, uint64(x.Fn), x.Operand, x.Compare)
	}
	if groups&hasValues != 0 {
		b = putOptional(b, x.Value, x.Errors)
	}
	if groups&hasCounter != 0 {
		b = putText(b, x.Counter)
	}
	if groups&hasRegion != 0 {
		b = putOptional(putText(b, x.Region), x.At)
	}
	if groups&hasRest == 0 {
		return b
	}
	b = putOptional(putText(b, c.Hash), c.Word)
	b = put(b, uint64(x.Access), bit(x.Unwatched), uint64(len(x.Parts)))
	for _, part := range x.Parts {
		b = put(b, part.Key, part.Addr, uint64(part.Len))
	}
	b = put(b, uint64(len(c.Samples)))
	for _, s := range c.Samples {
		b = putText(put(b, uint64(s.Offset)), s.Bytes)
	}
	return b
}

// holding returns one-sided fields with just some bytes. Those in a room borrow them, and others have a copy.
func holding(bytes []byte, room *calls.Room) *calls.OneSided {
	if room != nil || len(bytes) == 0 {
		x := room.New()
		x.Content.Bytes = bytes
		return x
	}
	// Most patterns are short, and then take no allocation of their own.
	x := new(struct {
		calls.OneSided
		short [16]byte
	})
	x.Content.Bytes = append(x.short[:0], bytes...)
	return &x.OneSided
}

func (u *unpacker) oneSided(room *calls.Room) *calls.OneSided {
	var bytes []byte
	groups := u.number()
	if groups&hasBytes != 0 {
		bytes = u.text()
	}
	x := holding(bytes, room)
	c := &x.Content
	if groups&hasRemote != 0 {
		x.Remote = u.remote()
	}
	if groups&hasStep != 0 {
		x.Fn, x.Operand, x.Compare = ofi.AtomicFn(u.number()), u.number(), u.number()
	}
	if groups&hasValues != 0 {
		getOptional(u, &x.Value, &x.Errors)
	}
	if groups&hasCounter != 0 {
		x.Counter = string(u.text())
	}
	if groups&hasRegion != 0 {
		x.Region = string(u.text())
		getOptional(u, &x.At)
	}
	if groups&hasRest == 0 {
		return x
	}
	c.Hash = string(u.text())
	getOptional(u, &c.Word)
	x.Access, x.Unwatched = ofi.Access(u.number()), u.number() != 0
	for range u.number() {
		x.Parts = append(x.Parts, calls.Part{Remote: u.remote(), Len: int(u.number())})
	}
	for range u.number() {
		c.Samples = append(c.Samples, calls.Sample{Offset: int(u.number()), Bytes: append([]byte(nil), u.text()...)})
	}
	return x
}

func (u *unpacker) remote() ofi.Remote { return ofi.Remote{Key: u.number(), Addr: u.number()} }
