package store

import (
	"math/bits"
	"math/rand/v2"
	"slices"
)

// Key names a list, or a row in an [Index].
type Key struct{ Class, Value uint64 }

// Index maps keys to handles. It is a hash table with linear probing, because a
// model checker copies and changes millions of tiny ones, which a map makes slow.
type Index struct {
	slots []slot
	used  int
	log   log[slot]
}

type slot struct {
	key Key
	row Handle // zero in an empty slot
}

// NewIndex returns an empty index.
func NewIndex(undoable bool) Index {
	return Index{slots: make([]slot, 16), log: log[slot]{on: undoable}}
}

// Clear removes every key, and cannot be undone.
func (x *Index) Clear() {
	clear(x.slots)
	x.used = 0
}

// seeds keep a file from choosing keys that all collide.
var seeds = [2]uint64{rand.Uint64(), rand.Uint64()}

func (x *Index) home(key Key) int {
	hi, lo := bits.Mul64(key.Class^seeds[0], key.Value^seeds[1])
	return int((hi^lo)*0x9e3779b97f4a7c15>>32) & (len(x.slots) - 1)
}

// find returns the slot that holds the key, or the empty one where it belongs.
func (x *Index) find(key Key) int {
	i := x.home(key)
	for x.slots[i].row != 0 && x.slots[i].key != key {
		i = (i + 1) & (len(x.slots) - 1)
	}
	return i
}

// Get returns the handle under the key, or zero.
func (x *Index) Get(key Key) Handle { return x.slots[x.find(key)].row }

// Set puts a handle under the key. Zero removes the key.
func (x *Index) Set(key Key, row Handle) { x.setAt(x.find(key), key, row) }

func (x *Index) setAt(i int, key Key, row Handle) {
	if x.log.on {
		*x.log.push() = slot{key, x.slots[i].row}
	}
	x.put(i, key, row)
}

func (x *Index) put(i int, key Key, row Handle) {
	old := x.slots[i].row
	switch x.slots[i] = (slot{key, row}); {
	case old == 0 && row != 0:
		if x.used++; 2*x.used > len(x.slots) {
			x.grow()
		}
	case old != 0 && row == 0:
		x.used--
		x.closeGap(i)
	}
}

func (x *Index) grow() {
	old := x.slots
	x.slots = make([]slot, 2*len(old))
	for _, s := range old {
		if s.row != 0 {
			x.slots[x.find(s.key)] = s
		}
	}
}

// closeGap moves back the keys that a probe would no longer reach.
func (x *Index) closeGap(gap int) {
	mask := len(x.slots) - 1
	for i := (gap + 1) & mask; x.slots[i].row != 0; i = (i + 1) & mask {
		if (i-x.home(x.slots[i].key))&mask >= (i-gap)&mask {
			x.slots[gap], x.slots[i].row, gap = x.slots[i], 0, i
		}
	}
}

func (x *Index) undo(to Mark) {
	for _, s := range slices.Backward(x.log.cut(to)) {
		x.put(x.find(s.key), s.key, s.row)
	}
}
