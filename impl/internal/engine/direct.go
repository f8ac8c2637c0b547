package engine

import (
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
	last := t.Done+n == t.Len
	if t.Notice != 0 && last {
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
	gate, slot := &out.gate.State, &out.table.Slots[shm.SlotOf(t.Key)]
	gate.Store(t.Key | shm.Inside)
	key := slot.Key.Load()
	if key == t.Key && out.viewKey != key {
		if err := out.see(key, slot); err != nil {
			return false, err
		}
	}
	// The memory of a dead target may be a store that its successor has yet to recover.
	if key != t.Key || out.viewKey != key || !out.view.allows(&t.Request) || !out.table.Alive() {
		gate.Store(0)
		t.relayed = key == t.Key|shm.Relayed || key == t.Key && out.viewKey != key
		return t.relayed || e.conclude(out, out.refusal()), nil
	}

	var piece []byte
	if !t.Op.Atomic() {
		piece = t.buf[t.Done:][:n]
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
		return e.conclude(out, out.refusal()), nil
	}
	if t.Done += n; !last {
		return true, nil
	}
	// The target counts a put that has a notice, so that no kill can come between the two.
	if t.Notice != 0 {
		out.notify(t)
	} else {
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
		return e.conclude(out, ofi.ErrPeerGone), nil
	}
	return e.conclude(out, ofi.OK), nil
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
