package store

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func extraCounts(x *calls.Extra) [7]*int {
	c := &x.Config
	return [...]*int{&c.TxSize, &c.RxSize, &c.InjectSize, &c.MinMultiRecv, &c.MaxLen, &c.MaxPeers, &x.Found.Len}
}

func packExtra(b []byte, x *calls.Extra) []byte {
	for _, n := range extraCounts(x) {
		b = put(b, uint64(*n))
	}
	b = putOptional(putOptional(b, x.Credits.Tx, x.Credits.Rx), x.Found.Tag, x.Found.Data)
	b = put(b, uint64(x.Config.Type), uint64(x.Found.Source), uint64(len(x.Recovered)))
	for _, msg := range x.Recovered {
		b = put(b, uint64(msg))
	}
	bound := x.Bound
	if b = put(b, bit(bound != nil)); bound == nil {
		return b
	}
	b = putOptional(putOptional(b, bound.TxOrder, bound.RxOrder), bound.DataSize)
	b = put(b, uint64(bound.AV), uint64(bound.TxQueue), uint64(bound.RxQueue), uint64(bound.Domain), uint64(bound.Format))
	b = put(b, uint64(bound.Limits.RAW), uint64(bound.Limits.WAR), uint64(bound.Limits.WAW))
	for _, flag := range termFlags(&bound.Terms) {
		b = put(b, bit(*flag))
	}
	for _, counter := range bound.Counters {
		b = putText(b, counter)
	}
	return b
}

func termFlags(t *calls.Terms) [4]*bool {
	return [...]*bool{&t.Source, &t.RxCQData, &t.RxSelective, &t.MRCache}
}

func (u *unpacker) extra(names []calls.Name) *calls.Extra {
	x := new(calls.Extra)
	for _, n := range extraCounts(x) {
		*n = int(u.number())
	}
	getOptional(u, &x.Credits.Tx, &x.Credits.Rx)
	getOptional(u, &x.Found.Tag, &x.Found.Data)
	x.Config.Type, x.Found.Source = ofi.EndpointType(u.number()), names[u.number()]
	for range u.number() {
		x.Recovered = append(x.Recovered, calls.MsgID(u.number()))
	}
	if u.number() == 0 {
		return x
	}
	b := new(calls.Bound)
	getOptional(u, &b.TxOrder, &b.RxOrder)
	getOptional(u, &b.DataSize)
	b.AV, b.TxQueue, b.RxQueue, b.Domain, b.Format = names[u.number()], names[u.number()], names[u.number()], names[u.number()], calls.Format(u.number())
	b.Limits = ofi.OrderLimits{RAW: int(u.number()), WAR: int(u.number()), WAW: int(u.number())}
	for _, flag := range termFlags(&b.Terms) {
		*flag = u.number() != 0
	}
	for kind := range b.Counters {
		b.Counters[kind] = string(u.text())
	}
	x.Bound = b
	return x
}

type integer interface{ ~int | ~uint32 | ~uint64 }

func putOptional[T integer](b []byte, values ...ofi.Optional[T]) []byte {
	for _, v := range values {
		b = put(b, uint64(v.Value), bit(v.Present))
	}
	return b
}

func getOptional[T integer](u *unpacker, values ...*ofi.Optional[T]) {
	for _, v := range values {
		v.Value, v.Present = T(u.number()), u.number() != 0
	}
}
