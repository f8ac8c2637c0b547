package store

import (
	"slices"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func packOneSided(b []byte, x *calls.OneSided) []byte {
	c := &x.Content
	b = put(b, x.Remote.Key, x.Remote.Addr, x.Operand, x.Compare, uint64(x.Access), uint64(x.Fn), bit(x.Unwatched))
	b = putOptional(b, x.At, x.Value, x.Errors, c.Word)
	b = putText(putText(putText(putText(b, x.Region), x.Counter), c.Hash), c.Bytes)
	b = put(b, uint64(len(x.Parts)))
	for _, part := range x.Parts {
		b = put(b, part.Key, part.Addr, uint64(part.Len))
	}
	b = put(b, uint64(len(c.Samples)))
	for _, s := range c.Samples {
		b = putText(put(b, uint64(s.Offset)), s.Bytes)
	}
	return b
}

// oneSided reuses the room of an earlier one, if there is any.
func (u *unpacker) oneSided(room *[]calls.OneSided) *calls.OneSided {
	var x *calls.OneSided
	if room == nil {
		x = new(calls.OneSided)
	} else {
		*room = slices.Grow(*room, 1)[:len(*room)+1]
		x = &(*room)[len(*room)-1]
	}
	bytes := x.Content.Bytes[:0]
	*x = calls.OneSided{
		Remote: u.remote(), Operand: u.number(), Compare: u.number(),
		Access: ofi.Access(u.number()), Fn: ofi.AtomicFn(u.number()), Unwatched: u.number() != 0,
	}
	c := &x.Content
	getOptional(u, &x.At, &x.Value, &x.Errors, &c.Word)
	x.Region, x.Counter, c.Hash, c.Bytes = string(u.text()), string(u.text()), string(u.text()), append(bytes, u.text()...)
	for range u.number() {
		x.Parts = append(x.Parts, calls.Part{Remote: u.remote(), Len: int(u.number())})
	}
	for range u.number() {
		c.Samples = append(c.Samples, calls.Sample{Offset: int(u.number()), Bytes: append([]byte(nil), u.text()...)})
	}
	return x
}

func (u *unpacker) remote() ofi.Remote { return ofi.Remote{Key: u.number(), Addr: u.number()} }
