package worker

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Addresser is an [ofi.Endpoint] whose peers cannot find it by name alone.
type Addresser interface {
	// Address is asked after Open on a connectionless endpoint, and after Listen on a connected one.
	Address() (string, error)
	// AddPeer tells this endpoint what another one's Address returned.
	AddPeer(name ofi.Addr, address string) error
}

// Table is an [Addresser] that keeps its peers in a table of its own, empty at open. It brings [FeatureTable].
type Table interface {
	// Insert is AddPeer, and returns the index that the provider gave.
	Insert(name ofi.Addr, address string) (index uint64, err error)
	Remove(name ofi.Addr) error
}

// Reserver is an [ofi.Endpoint] whose peek can do something with what it finds. It brings [FeatureReserve].
type Reserver interface {
	// Reserve is Peek, and ties the message to a context.
	Reserve(filter ofi.Filter, post ofi.Context) (ofi.Envelope, error)
	// PeekDiscard is Peek, and ends the message.
	PeekDiscard(filter ofi.Filter) (ofi.Envelope, error)
	// RecvReserved is Recv for the message that is tied to the context in opts.
	RecvReserved(buf []byte, opts ofi.Recv) error
	// Discard ends the message that is tied to the context. It gives no entry.
	Discard(post ofi.Context) error
}

func (x *executor) peek(req Request) (_ Reply, err error) {
	var found ofi.Envelope
	if !req.Reserve && !req.Discard {
		found, err = x.endpoint.Peek(req.Filter())
	} else {
		err = calls.With(x.endpoint, func(r Reserver) (err error) {
			if req.Reserve {
				found, err = r.Reserve(req.Filter(), req.Context)
			} else {
				found, err = r.PeekDiscard(req.Filter())
			}
			return err
		})
	}
	if err != nil {
		return Reply{}, err
	}
	return Reply{Found: &Envelope{Source: found.Source, Len: found.Len, Tag: pointer(found.Tag), Data: pointer(found.Data)}}, nil
}

func (x *executor) changeTable(req Request) (reply Reply, err error) {
	err = calls.With(x.endpoint, func(table Table) error {
		if req.Is(history.Remove) {
			return table.Remove(req.To)
		}
		index, err := table.Insert(req.To, req.Address)
		if err == nil {
			reply.Index = &index
		}
		return err
	})
	return reply, err
}
