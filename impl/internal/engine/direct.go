package engine

import (
	"runtime/debug"

	"github.com/ofispec/ofispec/impl/internal/host"
	"github.com/ofispec/ofispec/impl/internal/shm"
	"github.com/ofispec/ofispec/ofi"
)

// reaching is an initiator's hold on a target's table and memory.
type reaching struct {
	table       shm.Table
	tableMemory host.Mapping
	gate        *shm.Gate
	lent        mappings
	// view is the region last used, whose key is viewKey.
	view      window
	viewKey   uint64
	viewFlags shm.GrantFlags
}

// reach reports whether this endpoint has a gate in a target's table, and tries to get one if not.
// The target has had this side's link by then, so it will hear if the gate's owner dies.
func (e *Endpoint) reach(out *outbound) bool {
	if out.gate != nil {
		return true
	}
	if out.tableMemory == nil {
		memory, err := out.peer.remote.MapShared(shm.TableBuffer, true)
		if err != nil {
			return false
		}
		whole := false
		if regardless(func() { out.table, whole = shm.AttachTable(memory.Bytes()) }); !whole {
			memory.Unmap()
			return false
		}
		out.tableMemory = memory
	}
	gates := out.table.Gates
	for i := range gates {
		if gate := &gates[(uint64(e.settings.ID)+uint64(i))%uint64(len(gates))]; gate.Owner.CompareAndSwap(0, gateOwner(e.settings.ID)) {
			out.gate = gate
			return true
		}
	}
	return false
}

func gateOwner(id host.ID) uint64 { return uint64(id) + 1 }

func (r *reaching) stopReaching() {
	if r.gate != nil {
		regardless(func() { vacate(r.gate) })
	}
	if r.tableMemory != nil {
		r.tableMemory.Unmap()
	}
	r.lent.unmap()
	*r = reaching{}
}

func vacate(gate *shm.Gate) {
	gate.State.Store(0)
	gate.Owner.Store(0)
}

// movePiece carries out the next piece of the first held post, or finds that it
// must be relayed. It reports false if that has to wait.
func (e *Endpoint) movePiece(out *outbound, t *transfer) (moved bool, err error) {
	n := e.nextPiece(t)
	if t.Notice != 0 && t.Done+n == t.Len {
		if room, err := out.makeRoom(); !room {
			return err != nil && e.conclude(out, ofi.ErrIO), nil
		}
	}
	if out.peer.gone {
		return false, nil
	}
	if !e.reach(out) || shm.SlotOf(t.Key) >= len(out.table.Slots) {
		t.relayed = true
		return true, nil
	}
	result, ended, err := out.land(t, t.buf, n)
	if ended {
		e.conclude(out, result)
	}
	return err == nil, err
}

// land takes the next n bytes of a transfer through the gate, and gives the
// result if that ends it. If it does not begin, the transfer must be relayed.
func (out *outbound) land(t *transfer, buf []byte, n uint32) (result ofi.Errno, ended bool, err error) {
	last := t.Done+n == t.Len
	gate, slot := &out.gate.State, &out.table.Slots[shm.SlotOf(t.Key)]
	gate.Store(t.Key | shm.Inside)
	key := slot.Key.Load()
	if key == t.Key && out.viewKey != key {
		if err := out.see(key, slot); err != nil {
			return ofi.ErrIO, false, err
		}
	}
	// The memory of a dead target may be a store that its successor has yet to recover.
	if key != t.Key || out.viewKey != key || !out.view.allows(&t.Request) || !out.table.Alive() {
		gate.Store(0)
		if t.relayed = key == t.Key|shm.Relayed || key == t.Key && out.viewKey != key; t.relayed {
			return ofi.OK, false, nil
		}
		return out.refusal(), true, nil
	}

	var piece []byte
	if !t.Op.Atomic() {
		piece = buf[t.Done:][:n]
	}
	t.begun, t.old = true, out.view.act(&t.Request, piece)
	var counts shm.GrantFlags
	var after uint64
	if last {
		if counts = out.viewFlags & countsOf(t.Op); counts != 0 {
			after = key | shm.Counting
		}
	}
	// The piece has landed only if the target still lives, and has not cut it off.
	if !out.table.Alive() || !gate.CompareAndSwap(key|shm.Inside, after) {
		gate.Store(0)
		return out.refusal(), true, nil
	}
	if t.Done += n; !last {
		return ofi.OK, false, nil
	}
	// The target counts a put that has a notice, so that no kill can come between the two.
	if t.Notice != 0 {
		out.notify(t)
	} else if counts != 0 {
		out.count(slot, counts)
	}
	if counts != 0 {
		gate.Store(0)
	}
	if counts != 0 || t.Notice != 0 {
		out.wake()
	}
	// A target that hangs up takes a last look for notices afterwards.
	if t.Notice != 0 && out.Peer()&shm.Closed != 0 {
		return ofi.ErrPeerGone, true, nil
	}
	return ofi.OK, true, nil
}

// straight returns the link by which a transfer can land in its call, as one piece and
// in the region last used, or nil. Such a transfer needs no descriptor until it has ended.
func (e *Endpoint) straight(t *transfer) *outbound {
	out := e.recent
	if out == nil || out.viewKey != t.Key || t.Key == 0 || out.acting > 0 || len(e.freeSends) == 0 ||
		t.opts.Fence || t.Notice != 0 || e.nextPiece(t) != t.Len || t.opts.To != e.recentTo {
		return nil
	}
	return out
}

// landStraight reports false if the transfer has not begun, and must take the general path.
func (e *Endpoint) landStraight(out *outbound, t *transfer, buf []byte) (result ofi.Errno, ended bool) {
	defer e.catchFault(debug.SetPanicOnFault(true))
	if out.Peer()&shm.Closed == 0 {
		result, ended = ofi.ErrIO, true            // if there is a fault
		result, ended, _ = out.land(t, buf, t.Len) // only a new view gives an error
	}
	return result, ended
}

// refusal is the result of a transfer that the table did not let through.
func (r *reaching) refusal() ofi.Errno {
	if r.table.Alive() {
		return ofi.ErrDenied
	}
	return ofi.ErrPeerGone
}

// see makes a region the view, unless its memory cannot be mapped.
func (out *outbound) see(key uint64, slot *shm.Slot) error {
	out.viewKey = 0
	g, err := slot.Grant(key)
	if err != nil {
		if !out.table.Alive() {
			return nil // its close has emptied the table
		}
		return err
	}
	if mem, err := out.lent.get(out.peer.remote, g.Buffer, true); err == nil {
		if g.Offset > uint64(len(mem)) || g.Len > uint64(len(mem))-g.Offset {
			return shm.Corrupt("a region of %d bytes at %d is outside its buffer of %d", g.Len, g.Offset, len(mem))
		}
		out.viewKey, out.viewFlags = key, g.Flags
		out.view = window{mem[g.Offset:][:g.Len], g.Offset % 8, ofi.Access(g.Flags & (shm.MayRead | shm.MayWrite))}
	}
	return nil
}

func countsOf(op shm.RequestOp) shm.GrantFlags {
	if actions[op].remote == ofi.CountRemoteRead {
		return shm.CountsReads
	}
	return shm.CountsWrites | shm.CountsInSlot
}

func (r *reaching) count(slot *shm.Slot, counts shm.GrantFlags) {
	if counts&shm.CountsReads != 0 {
		r.table.Reads.Add(1)
	}
	if counts&shm.CountsWrites != 0 {
		r.table.Writes.Add(1)
	}
	if counts&shm.CountsInSlot != 0 {
		slot.Count.Add(1)
	}
}

// notify sends the notice of a put that has landed.
func (out *outbound) notify(t *transfer) {
	out.request(piece{Request: shm.Request{Op: shm.OpNotice, Notice: 1, Key: t.Key, Operand: t.Operand, Len: t.Len, Done: t.Len}}, nil)
}
