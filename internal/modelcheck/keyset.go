package modelcheck

import (
	"bytes"
	"encoding/binary"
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
type keySet struct {
	// slots is an open-addressed table. A slot is zero, or holds 32 bits of the
	// key's hash above its keyRef plus one, so growing reads no keys.
	slots []uint64
	count int
	// blocks holds records: a length, the key, and room for an id if withIDs.
	blocks  [][]byte
	withIDs bool
}

// add inserts key unless it is present, and says whether it was new.
func (s *keySet) add(hash uint32, key []byte) (ref keyRef, added bool) {
	if s.count*8 >= len(s.slots)*7 {
		s.grow()
	}
	i := s.home(hash)
	for ; s.slots[i] != 0; i = s.after(i) {
		if slot := s.slots[i]; uint32(slot>>32) == hash {
			ref := keyRef(slot - 1)
			if stored, _ := s.record(ref); bytes.Equal(stored, key) {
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
		s.blocks = append(s.blocks, nil) // grows by append, so small models stay small
	} else if len(s.blocks[len(s.blocks)-1])+need > blockSize {
		s.blocks = append(s.blocks, make([]byte, 0, max(blockSize, need)))
	}
	last := len(s.blocks) - 1
	block := s.blocks[last]
	ref := keyRef(last<<blockBits | len(block))
	block = append(binary.AppendUvarint(block, uint64(len(key))), key...)
	if s.withIDs {
		block = binary.LittleEndian.AppendUint32(block, 0)
	}
	s.blocks[last] = block
	return ref
}

func (s *keySet) record(ref keyRef) (key, rest []byte) {
	record := s.blocks[ref>>blockBits][ref&(blockSize-1):]
	length, n := binary.Uvarint(record)
	return record[n:][:length], record[n:][length:]
}

func (s *keySet) id(ref keyRef) stateID {
	_, rest := s.record(ref)
	return stateID(binary.LittleEndian.Uint32(rest))
}

func (s *keySet) setID(ref keyRef, id stateID) {
	_, rest := s.record(ref)
	binary.LittleEndian.PutUint32(rest, uint32(id))
}

// nearlyFull says that another batch might run out of keyRefs.
func (s *keySet) nearlyFull() bool { return len(s.blocks) > maxBlocks/2 }

func (s *keySet) bytes() int64 {
	if len(s.blocks) == 0 {
		return 0
	}
	return int64(len(s.slots))*8 + int64(cap(s.blocks[0])) + int64(len(s.blocks)-1)*blockSize
}
