package shm

import (
	"encoding/binary"
	"hash/crc32"
)

// Record describes a whole message in a persistent buffer.
type Record struct {
	// Serial is the order of placement at one endpoint, from 1.
	Serial      uint64
	Context     uint64
	Offset, Len int
	Tag         uint64
	Tagged      bool
	Source      string
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// StoreBuffer returns where a store keeps a buffer of some size.
func StoreBuffer(size int) Span { return Span{storeDataAt, size} }

// StoreJournal returns where a store keeps that many records. There is at least
// one byte between them and the buffer, so that even an empty one has an address.
func StoreJournal(size, records int) Span {
	return Span{roundUp(StoreBuffer(size).End()+1, journalAlignment), records * recordSize}
}

// StorePreamble returns the first bytes of a store.
func StorePreamble(size int, born uint64) []byte {
	return encodePreamble(storeMagic, StoreVersion, uint64(size), born)
}

// Journal is the mapped records of a store.
type Journal []byte

// Put fills a free record for a message that is already in place, and makes it
// count by one store. The scratch space spares an allocation.
func (j Journal) Put(index int, r *Record, message []byte, scratch *RecordScratch) {
	*scratch = RecordScratch{}
	binary.LittleEndian.PutUint64(scratch[recordContextAt:], r.Context)
	binary.LittleEndian.PutUint64(scratch[recordOffsetAt:], uint64(r.Offset))
	binary.LittleEndian.PutUint64(scratch[recordLenAt:], uint64(r.Len))
	binary.LittleEndian.PutUint64(scratch[recordTagAt:], r.Tag)
	if r.Tagged {
		scratch[recordTaggedAt] = 1
	}
	scratch[recordNameLenAt] = byte(copy(scratch[recordNameAt:recordNameAt+MaxName], r.Source))
	binary.LittleEndian.PutUint32(scratch[recordChecksumAt:], checksum(scratch[:], message))
	Write(j[index*recordSize+recordContextAt:], scratch[recordContextAt:])
	WordAt(j, index*recordSize+recordSerialAt).Store(r.Serial)
}

// RecordScratch is room for [Journal.Put] to work in.
type RecordScratch [recordSize]byte

// Copy fills a free record from the same one of another journal, checksum and all.
func (j Journal) Copy(index int, from Journal) {
	Write(j[index*recordSize+recordContextAt:], from[index*recordSize:][recordContextAt:recordSize])
	WordAt(j, index*recordSize+recordSerialAt).Store(WordAt(from, index*recordSize+recordSerialAt).Load())
}

// Erase frees a record.
func (j Journal) Erase(index int) { WordAt(j, index*recordSize+recordSerialAt).Store(0) }

func checksum(record, message []byte) uint32 {
	return crc32.Update(crc32.Checksum(record[recordContextAt:recordChecksumAt], castagnoli), castagnoli, message)
}

// Store is the content of a store's file.
type Store struct {
	// Born orders the stores of successive owners of a name.
	Born    uint64
	Buffer  []byte
	Records []Record
}

// DecodeStore reads a store's file. It leaves out each record whose message has
// been written over since, which its checksum shows.
func DecodeStore(file []byte) (Store, error) {
	var s Store
	var size uint64
	if err := decodePreamble(file[:min(len(file), storePreambleSize)], storeMagic, StoreVersion, &size, &s.Born); err != nil {
		return Store{}, err
	}
	if size > uint64(len(file)) || StoreJournal(int(size), 0).Offset > len(file) {
		return Store{}, Corrupt("%d bytes cannot hold a buffer of %d", len(file), size)
	}
	s.Buffer = file[storeDataAt:][:size]
	for rest := file[StoreJournal(int(size), 0).Offset:]; len(rest) >= recordSize; rest = rest[recordSize:] {
		word := func(at int) uint64 { return binary.LittleEndian.Uint64(rest[at:]) }
		offset, length, nameLen := word(recordOffsetAt), word(recordLenAt), rest[recordNameLenAt]
		if word(recordSerialAt) == 0 || offset > size || length > size-offset || nameLen > MaxName ||
			checksum(rest, s.Buffer[offset:][:length]) != binary.LittleEndian.Uint32(rest[recordChecksumAt:]) {
			continue
		}
		s.Records = append(s.Records, Record{
			Serial: word(recordSerialAt), Context: word(recordContextAt),
			Offset: int(offset), Len: int(length),
			Tag: word(recordTagAt), Tagged: rest[recordTaggedAt] != 0,
			Source: string(rest[recordNameAt:][:nameLen]),
		})
	}
	return s, nil
}
