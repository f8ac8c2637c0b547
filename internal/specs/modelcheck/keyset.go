package modelcheck

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	blockBits = 16
	blockSize = 1 << blockBits
	maxBlocks = 1<<(32-blockBits) - 1
	idSize    = 4
)

// A keyRef locates a key in its keySet: a block's number, then an offset in it.
type keyRef uint32

// keySet is one shard of the set of visited states, used by one goroutine at a
// time. It holds almost no pointers, so the collector has nothing to scan.
//
// Most steps lead to a state that was found lately, so long keys are kept only
// for a while. When a hash matches that of a forgotten key, the state is rebuilt
// and asked for its key again: the comparison stays exact.
type keySet struct {
	// slots is an open-addressed table. A slot is zero, or holds 32 bits of the
	// key's hash above its keyRef plus one, so growing reads no keys.
	slots []uint64
	count int

	blocks []block
	// The first blocks have forgotten their keys.
	forgotten, forgottenKeys int
}

// block holds records, each a length, a key and an id. Once it has forgotten
// them, it holds only the id that was at each offset.
type block struct {
	records []byte
	offsets []uint16
	ids     []stateID
}

// keyAllowance is how many bytes of records a keySet keeps: the larger of the two.
type keyAllowance struct{ least, perState int }

var usualAllowance = keyAllowance{least: 128 << 20 / shardCount, perState: 48}

// add inserts key unless it is present, and says whether it was new.
// recall returns the key of a state.
func (s *keySet) add(hash uint32, key []byte, recall func(stateID) []byte) (ref keyRef, added bool) {
	if s.count*8 >= len(s.slots)*7 {
		s.grow()
	}
	i := s.home(hash)
	for ; s.slots[i] != 0; i = s.after(i) {
		if slot := s.slots[i]; uint32(slot>>32) == hash {
			if ref := keyRef(slot - 1); bytes.Equal(s.key(ref, recall), key) {
				return ref, false
			}
		}
	}
	ref = s.store(key)
	s.slots[i] = uint64(hash)<<32 | uint64(ref+1)
	s.count++
	return ref, true
}

func (s *keySet) home(hash uint32) int { return int(uint64(hash) * uint64(len(s.slots)) >> 32) }

func (s *keySet) after(i int) int {
	if i+1 == len(s.slots) {
		return 0
	}
	return i + 1
}

// grow adds half, where doubling would at times waste 10 bytes a state.
func (s *keySet) grow() {
	old := s.slots
	s.slots = make([]uint64, len(old)*3/2+16)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := s.home(uint32(slot >> 32))
		for s.slots[i] != 0 {
			i = s.after(i)
		}
		s.slots[i] = slot
	}
}

func (s *keySet) store(key []byte) keyRef {
	need := binary.MaxVarintLen32 + len(key) + idSize
	if len(s.blocks) == 0 {
		s.blocks = append(s.blocks, block{}) // grows by append, so small models stay small
	} else if len(s.blocks[len(s.blocks)-1].records)+need > blockSize {
		s.blocks = append(s.blocks, block{records: make([]byte, 0, max(blockSize, need))})
	}
	last := len(s.blocks) - 1
	b := &s.blocks[last]
	ref := keyRef(last<<blockBits | len(b.records))
	b.records = append(binary.AppendUvarint(b.records, uint64(len(key))), key...)
	b.records = binary.LittleEndian.AppendUint32(b.records, 0)
	return ref
}

func (s *keySet) locate(ref keyRef) (b *block, offset int) {
	return &s.blocks[ref>>blockBits], int(ref & (blockSize - 1))
}

// record returns the key at the offset, its id's bytes, and the next record's offset.
func (b *block) record(offset int) (key, id []byte, next int) {
	length, n := binary.Uvarint(b.records[offset:])
	end := offset + n + int(length)
	return b.records[offset+n : end], b.records[end : end+idSize], end + idSize
}

func (s *keySet) key(ref keyRef, recall func(stateID) []byte) []byte {
	b, offset := s.locate(ref)
	if b.records == nil {
		return recall(s.id(ref))
	}
	key, _, _ := b.record(offset)
	return key
}

func (s *keySet) id(ref keyRef) stateID {
	b, offset := s.locate(ref)
	if b.records == nil {
		i, _ := slices.BinarySearch(b.offsets, uint16(offset))
		return b.ids[i]
	}
	_, id, _ := b.record(offset)
	return stateID(binary.LittleEndian.Uint32(id))
}

func (s *keySet) setID(ref keyRef, id stateID) {
	b, offset := s.locate(ref)
	_, room, _ := b.record(offset)
	binary.LittleEndian.PutUint32(room, uint32(id))
}

// forget drops the oldest keys, down to the allowance. Every key must have its id.
func (s *keySet) forget(allowance keyAllowance) {
	for ; (len(s.blocks)-1-s.forgotten)*blockSize > max(allowance.least, allowance.perState*s.count); s.forgotten++ {
		b := &s.blocks[s.forgotten]
		var offsets []uint16
		var ids []stateID
		for offset := 0; offset < len(b.records); {
			_, id, next := b.record(offset)
			offsets, ids = append(offsets, uint16(offset)), append(ids, stateID(binary.LittleEndian.Uint32(id)))
			offset = next
		}
		*b = block{offsets: slices.Clone(offsets), ids: slices.Clone(ids)}
		s.forgottenKeys += len(ids)
	}
}

// nearlyFull says that another batch might run out of keyRefs.
func (s *keySet) nearlyFull() bool { return len(s.blocks) > maxBlocks/2 }

func (s *keySet) bytes() int64 {
	keys := int64(len(s.blocks)-s.forgotten) * blockSize
	if len(s.blocks) == 1 {
		keys = int64(cap(s.blocks[0].records))
	}
	return int64(len(s.slots))*8 + keys + int64(s.forgottenKeys)*(2+idSize)
}
