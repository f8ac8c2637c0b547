package soak

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/ofispec/ofispec/ofi"
)

var oneSided = ofi.Config{
	Caps:     ofi.CapRMA | ofi.CapAtomics | ofi.CapData | ofi.CapFence | ofi.CapRegionCounters,
	Counters: ofi.CountKinds{ofi.CountWrite: true, ofi.CountRemoteRead: true},
}

// The memory that each side lends. All regions begin in one page, with a word of the application's own.
const (
	ownAt       = 0
	neighbourAt = 16
	sumAt       = 32
	dataAt      = 48
	lentSize    = dataAt + maxLen + 8
	readWrite   = ofi.RemoteRead | ofi.RemoteWrite
)

// party is either side of the one-sided soak. In each turn it puts, gets that back, and adds 1 to a word.
type party struct {
	ep   ofi.Endpoint
	peer ofi.Addr

	memory    []byte
	sum, data ofi.Region
	// remotes are the peer's two regions, once heard is 2.
	remotes [2]ofi.Remote
	heard   int

	turn, outstanding int
	put, got          []byte
	// noticed is the peer's latest turn, and failure the latest error of a transfer.
	noticed uint64
	failure ofi.Errno

	keepsakeEntries int
}

// keepsakeContext marks both ends of the survivor's message to itself.
const keepsakeContext = 1

// classes are the kinds of memory to lend. The absent one is the heap.
var classes = []ofi.Optional[ofi.Memory]{ofi.Some(ofi.SharedMemory), ofi.Some(ofi.PersistentMemory), {}}

func (p *party) lend(class ofi.Optional[ofi.Memory]) (err error) {
	if p.memory = make([]byte, lentSize); class.Present {
		if p.memory, err = p.ep.(ofi.Allocator).Alloc(lentSize, class.Value); err != nil {
			return err
		}
	}
	if p.sum, err = p.ep.(ofi.RMA).Register(p.memory[sumAt:][:8], ofi.Register{Access: readWrite}); err != nil {
		return err
	}
	p.data, err = p.ep.(ofi.RMA).Register(p.memory[dataAt:][:maxLen], ofi.Register{Access: readWrite, Counted: true})
	return err
}

// introduce sends the keys as the data of two messages.
func (p *party) introduce() (err error) {
	for _, r := range []ofi.Region{p.sum, p.data} {
		err = errors.Join(err,
			p.ep.Send(nil, ofi.Send{To: p.peer, Data: ofi.Some(r.Remote().Key), Inject: true, Quiet: true}),
			p.ep.Recv(nil, ofi.Recv{}))
	}
	return err
}

// stamp is a word that shows whether it is whole.
func stamp(turn int) []byte {
	return binary.NativeEndian.AppendUint64(nil, uint64(turn)<<32|uint64(turn))
}

func (p *party) takeTurn() error {
	p.turn++
	p.put = bytes.Repeat(stamp(p.turn), lengths[id{seq: uint32(p.turn)}.mix()>>40%uint64(len(lengths))]/8)
	p.got = make([]byte, len(p.put))
	for _, err := range []error{
		p.ep.(ofi.RMA).Put(p.put, ofi.Put{To: p.peer, At: p.remotes[1], Data: ofi.Some(uint64(p.turn))}),
		p.ep.(ofi.RMA).Get(p.got, ofi.Get{To: p.peer, At: p.remotes[1]}),
		p.ep.(ofi.Atomics).Atomic(ofi.Atomic{To: p.peer, At: p.remotes[0], Fn: ofi.FetchSum, Operand: 1, Fence: p.turn%2 == 0}),
		// This one goes straight, to the region last used. It writes the sum that is there, so it shows only if it is early or late.
		p.ep.(ofi.RMA).Put(binary.NativeEndian.AppendUint64(nil, uint64(p.turn)), ofi.Put{To: p.peer, At: p.remotes[0]}),
	} {
		switch {
		case err == nil:
			p.outstanding++
		case errors.Is(err, ofi.ErrPeerGone):
			p.failure = ofi.ErrPeerGone
		default:
			return err
		}
	}
	return nil
}

// step takes a turn if the last is over, and then checks the entries that come.
func (p *party) step(read func([]ofi.Entry) (int, error)) error {
	if p.heard == len(p.remotes) && p.outstanding == 0 && p.failure != ofi.ErrPeerGone {
		if err := p.takeTurn(); err != nil {
			return err
		}
	}
	var entries [16]ofi.Entry
	n, err := read(entries[:])
	for _, e := range entries[:n] {
		if err := p.check(e); err != nil {
			return fmt.Errorf("turn %d: %+v: %w", p.turn, e, err)
		}
	}
	return err
}

func (p *party) check(e ofi.Entry) error {
	switch {
	case e.Context == keepsakeContext && e.Err == ofi.OK:
		p.keepsakeEntries++
		return nil
	case e.Kind == ofi.EntryRecv:
		p.remotes[p.heard].Key = e.Data.Value
		p.heard++
		return nil
	case e.Kind == ofi.EntryNotice:
		last := make([]byte, 8)
		if err := p.data.Look(last, e.Len-8); err != nil {
			return err
		}
		if p.noticed++; e.Data.Value != p.noticed || binary.NativeEndian.Uint64(last)>>32 < p.noticed {
			return fmt.Errorf("notice %d is missing, or has come before its bytes", p.noticed)
		}
		return nil
	}
	switch p.outstanding--; {
	case p.outstanding < 0:
		return errors.New("a second entry")
	case e.Err == ofi.ErrPeerGone || e.Err == ofi.ErrDenied && e.Kind != ofi.EntryAtomic && p.peer == survivorName:
		p.failure = e.Err
	case e.Err != ofi.OK:
		return errors.New("an error with no cause")
	case e.Kind == ofi.EntryGet && !bytes.Equal(p.got, p.put):
		return errors.New("a get has not seen the put before it")
	case e.Kind == ofi.EntryAtomic && e.Old.Value != uint64(p.turn-1):
		return errors.New("a sum was lost or repeated")
	}
	return nil
}

// oneSidedVictim takes turns until it is killed. It writes a dot once it has started, and another once it has been denied.
func oneSidedVictim(o orders) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*hangAfter)
	defer cancel()
	provider, err := o.provider()
	if err != nil {
		return err
	}
	p := &party{peer: survivorName}
	if p.ep, err = provider.Open(victimName, oneSided); err != nil {
		return err
	}
	if err := errors.Join(p.lend(classes[o.Round%3]), p.introduce()); err != nil {
		return err
	}
	for _, until := range []func() bool{func() bool { return p.failure == ofi.ErrDenied }, func() bool { return false }} {
		for _, err = os.Stdout.WriteString("."); err == nil && !until(); {
			err = p.step(func(entries []ofi.Entry) (int, error) { return p.ep.Read(ctx, entries) })
		}
		if err != nil {
			break
		}
	}
	return err
}
