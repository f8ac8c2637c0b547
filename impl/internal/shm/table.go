package shm

import "unsafe"

// Table is a view of an endpoint's table of direct regions.
//
// An initiator stores a key in its gate and then loads the slot's; the owner
// clears the slot's key and then loads the gates. Whichever comes second sees
// the other's store, so the owner knows of everyone who may yet touch a region.
type Table struct {
	*TableHead
	Gates []Gate
	Slots []Slot
}

// TableSize returns the length of a table's file.
func TableSize(gates, slots int) int {
	return int(unsafe.Sizeof(TableHead{})) + gates*int(unsafe.Sizeof(Gate{})) + slots*int(unsafe.Sizeof(Slot{}))
}

// NewTable views memory of [TableSize] as a table, and touches none of it.
func NewTable(mem []byte, gates, slots int) Table {
	return Table{
		TableHead: &arrayAt[TableHead](mem, 0, 1)[0],
		Gates:     arrayAt[Gate](mem, TableSize(0, 0), gates),
		Slots:     arrayAt[Slot](mem, TableSize(gates, 0), slots),
	}
}

// Publish lets peers attach the table.
func (t Table) Publish() { t.sizes.Store(uint64(len(t.Gates))<<32 | uint64(len(t.Slots))) }

// AttachTable views a peer's table, if that is whole.
func AttachTable(mem []byte) (Table, bool) {
	if len(mem) < TableSize(0, 0) {
		return Table{}, false
	}
	sizes := NewTable(mem, 0, 0).sizes.Load()
	gates, slots := sizes>>32, sizes&(1<<32-1)
	if gates == 0 || gates > MaxSlots || slots > MaxSlots || len(mem) != TableSize(int(gates), int(slots)) {
		return Table{}, false
	}
	return NewTable(mem, int(gates), int(slots)), true
}

// Alive reports whether the table's endpoint has neither closed nor been killed.
func (t *TableHead) Alive() bool { return t.Life.Load()&lifeMask != 0 }

// NewKey returns the key of a region. One with no slot has slot -1.
func NewKey(serial uint64, slot int) uint64 { return serial<<keySlotBits&keyMask | uint64(slot+1) }

// SlotOf returns the slot that a key names, or -1.
func SlotOf(key uint64) int {
	if key > keyMask {
		return -1
	}
	return int(key&(1<<keySlotBits-1)) - 1
}

// KeyIn returns the key in the state of a gate.
func KeyIn(state uint64) uint64 { return state & keyMask }

// Grant is what a slot says of its region.
type Grant struct {
	// The region is Len bytes at Offset in the file of the shared buffer or store with that number.
	Buffer, Offset, Len uint64
	Flags               GrantFlags
}

func (g Grant) encode(key uint64) [5]uint64 {
	words := [...]uint64{g.Buffer, g.Offset, g.Len, uint64(g.Flags), key}
	for _, word := range words[:4] {
		words[4] = (words[4] ^ words[4]>>32 ^ word) * 0x9e3779b97f4a7c15
	}
	return words
}

// Open describes a region in a slot that no gate names, and then stores its key.
func (s *Slot) Open(key uint64, g Grant) {
	for i, word := range g.encode(key) {
		s.grant[i].Store(word)
	}
	s.Key.Store(key)
}

// Grant copies and checks the description. The caller's gate must hold the key.
func (s *Slot) Grant(key uint64) (Grant, error) {
	g := Grant{s.grant[0].Load(), s.grant[1].Load(), s.grant[2].Load(), GrantFlags(s.grant[3].Load())}
	if s.grant[4].Load() != g.encode(key)[4] {
		return Grant{}, Corrupt("the slot of region %#x is damaged", key)
	}
	return g, nil
}
