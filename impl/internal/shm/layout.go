package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// This file is the whole layout: every byte that two processes, or two
// releases, must agree on. Numbers are little-endian.

// Version numbers the layout of cards, links and tables. Peers must have the same one.
const Version = 2

// StoreVersion numbers the layout of persistent stores. Every later release must read each earlier one.
const StoreVersion = 1

// Limits that the layout sets.
const (
	MaxName   = 64
	MaxLen    = 1 << 30
	MaxTxSize = 1 << 14
	MaxInline = 48
	// MaxInlineWithData leaves the last word of a header for its CQ data.
	MaxInlineWithData = MaxInline - 8
	MaxSlots          = 1<<keySlotBits - 1

	maxArea  = 1 << 30
	lineSize = 64
	pageSize = 4096

	acksPerLine = lineSize / 8
)

// Every file begins with a magic word and a version word.
const (
	cardMagic  = "ofi.card"
	linkMagic  = "ofi.link"
	storeMagic = "ofi.keep"
)

// ErrCorrupt marks shared memory that no correct peer would have written.
var ErrCorrupt = errors.New("corrupt segment")

// ErrVersion marks a file of another layout version.
var ErrVersion = errors.New("another layout version")

// Corrupt returns an error that matches [ErrCorrupt].
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// Card is an endpoint's identity. It is written once and never mapped.
type Card struct {
	// ID tells apart the successive owners of a name.
	ID uint64
	// Type is an ofi.EndpointType.
	Type uint64
}

// CardSize is the length of an encoded [Card].
const CardSize = 32

// Encode returns the card's file.
func (c Card) Encode() []byte { return encodePreamble(cardMagic, Version, c.ID, c.Type) }

// DecodeCard reads a card's file.
func DecodeCard(file []byte) (Card, error) {
	var c Card
	err := decodePreamble(file, cardMagic, Version, &c.ID, &c.Type)
	return c, err
}

// An endpoint's knock is one word that all its peers can write, and so only a hint:
//
//	bits 0-47 a count that peers raise after ringing its bell, 48-63 knockFull if it wants no more peers
const (
	knockCountMask = 1<<48 - 1
	knockFull      = 0xf011 << 48
)

// A link carries one sender's messages and requests to one receiver:
//
//	0     preamble   magic, version, Geometry
//	128   sender's Status, and then the count of requests made
//	256   receiver's Status
//	384   produced   bytes put in the stream, by the sender
//	512   consumed   bytes taken from the stream, by the receiver
//	640   Handshake
//	768   served     requests answered, by the receiver
//	896   commits    quiet messages committed, by the receiver
//	1024  headers    one slot for each send that can be unfinished
//	      acks       two words for each slot: at most a pull and a last ack
//	      cancels    one word for each slot
//	      cancel log a ring of one word for every eight slots: bits 0-15 a count of cancels, 16-31 the descriptor of that one
//	      eager      bodies that wait for their receive; page-aligned
//	      stream     a ring of bytes for bodies that have one; page-aligned
//	      requests   one Request for each slot; page-aligned
//	      relay      the bytes of those requests
//
// A request and its bytes pass to the receiver and back. Each other word but the
// handshake has one writer, and words with different writers lie two cache lines
// apart, since processors fetch lines in pairs.
const (
	linkPreambleSize = 56
	senderStatusAt   = 128
	requestedAt      = 136
	receiverStatusAt = 256
	producedAt       = 384
	consumedAt       = 512
	handshakeAt      = 640
	servedAt         = 768
	commitsAt        = 896
	headersAt        = 1024
)

// Geometry gives the sizes of a link. Its sender chooses them.
type Geometry struct {
	TxSize, EagerSize, StreamSize, RelaySize int
	// Start is the first value of every counter. Tests set it close to overflow.
	Start uint64
}

// Span is a range of bytes in a file.
type Span struct{ Offset, Len int }

// End returns the offset just past the span.
func (s Span) End() int { return s.Offset + s.Len }

func (g Geometry) slots() int     { return 1 << bits.Len(uint(g.TxSize-1)) }
func (g Geometry) acksAt() int    { return headersAt + g.slots()*lineSize }
func (g Geometry) cancelsAt() int { return g.acksAt() + 2*g.slots()*8 }

// cancelWords includes the log. That can be short, since so many cancels as overrun it pay for a look at every message.
func (g Geometry) cancelWords() int { return g.slots() + max(g.slots()/8, 1) }

// Rings is the part of a link that every message needs.
func (g Geometry) Rings() Span { return Span{0, g.cancelsAt() + g.cancelWords()*8} }

// Eager is the part of a link that holds eager bodies.
func (g Geometry) Eager() Span { return Span{roundUp(g.Rings().End(), pageSize), g.EagerSize} }

// Stream is the part of a link that holds the stream.
func (g Geometry) Stream() Span { return Span{roundUp(g.Eager().End(), pageSize), g.StreamSize} }

// Relay is the part of a link that holds requests and their bytes. It ends the file.
func (g Geometry) Relay() Span {
	return Span{roundUp(g.Stream().End(), pageSize), g.slots()*lineSize + g.RelaySize}
}

// slot is one cache line of the header ring. The stamp is stored last:
//
//	bits 0-31 lap, 32-47 descriptor, 48-55 inline length, 56-57 Mode, 58 tagged, 59 commit, 60 quiet, 61 data
//
// The body holds an inline payload, or three words: length, offset and buffer. CQ data is its last word.
type slot struct {
	stamp Word
	Short
}

const (
	stampDescriptorShift = 32
	stampLenShift        = 48
	stampModeShift       = 56
	stampTagged          = 1 << 58
	stampCommit          = 1 << 59
	stampQuiet           = 1 << 60
	stampData            = 1 << 61
	stampUnusedShift     = 62
)

// Mode says where a message's bytes are.
type Mode uint8

// The modes. The first two have arrived once their header is published.
const (
	Inline   Mode = iota // in the header's own cache line
	Eager                // in the link's eager area
	Streamed             // with the sender, until the receiver pulls them through the stream
	Direct               // in a shared buffer of the sender's, for the receiver to copy
)

// An ack is one word: bits 0-13 lap, 14-16 AckKind, 17-32 descriptor, 33-63 length.
const (
	ackLapMask         = 1<<14 - 1
	ackKindShift       = 14
	ackDescriptorShift = 17
	ackLenShift        = 33
)

// AckKind is what a receiver says about a message.
type AckKind uint8

// The kinds of ack. All but the first and the last return the message's credit.
const (
	AckPull      AckKind = iota // stream this many bytes
	AckDone                     // placed, and committed if the header asked for that
	AckTruncated                // placed in part
	AckDropped                  // canceled before it claimed a receive
	AckFailed                   // placed, but it could not be made persistent
	AckCopied                   // a direct body has been copied, though it has no receive yet
)

// Status is what one end of a link says about itself:
//
//	bits 0-2 flags, 3-15 a signature, 16-31 cancels requested, 32-63 times parked
type Status uint64

// The flags of a [Status].
const (
	Parked   Status = 1 << iota // not polling this link: ring the bell after writing to it
	Closed                      // it will write no more, and has taken its buffers back
	Finished                    // the sender will publish no more headers

	statusSignature     Status = 0xa5c8
	statusSignatureMask Status = 0xfff8
	statusCancelsShift         = 16
	statusParksShift           = 32
)

// Handshake is the state of a link that offers a connection. Both ends change
// it, by compare-and-swap, so that they agree on whether an offer stood.
type Handshake uint64

// The states of a handshake.
const (
	NoOffer Handshake = iota
	Offered
	Accepted
	Withdrawn
)

// Request asks a link's receiver for one piece of a transfer. It fills a cache
// line, and the receiver writes its answer in the same place.
type Request struct {
	Op RequestOp
	// Notice is 1 if the receiver is to have one, with Operand as its data.
	Notice  uint8
	verdict uint8
	_       uint8
	// After is the low half of the position of the link's next header.
	After                       uint32
	Key, Addr, Operand, Compare uint64
	// The transfer has Len bytes. This piece has those from Done on, at Offset in the relay area.
	Len, Done, Piece, Offset uint32
	old                      uint64
}

const (
	verdictDone = 1 + iota
	verdictDenied
)

// RequestOp is what a [Request] asks for.
type RequestOp uint8

// The requests.
const (
	OpPut RequestOp = iota
	OpGet
	OpSum
	OpFetchSum
	OpCompareSwap
	OpNotice // a put with data has landed directly
	OpFence  // answer once every earlier message has left its sender
)

// Atomic reports whether the request is for an atomic.
func (op RequestOp) Atomic() bool { return OpSum <= op && op <= OpCompareSwap }

// TableBuffer numbers the shared buffer that is an endpoint's table, by which peers
// reach its regions with no call of its own. It holds a [TableHead], gates and slots.
const TableBuffer = 0

// TableHead begins a table.
type TableHead struct {
	// Life holds a thread's ID in its low 30 bits. Close clears it, and at death the kernel does.
	Life Word
	// sizes is stored last: bits 0-31 slots, 32-63 gates.
	sizes Word
	_     [2*lineSize - 16]byte
	// Writes and Reads count the direct transfers, if a slot asks for that.
	Writes, Reads Word
	_             [2*lineSize - 16]byte
}

const lifeMask = 1<<30 - 1

// Gate is where one initiator shows which region it is using.
type Gate struct {
	// Owner is 0, or the initiator's ID plus 1.
	Owner Word
	// State is 0, or a key with one of the marks below.
	State Word
	_     [lineSize - 16]byte
}

// Slot describes one region.
type Slot struct {
	// Key is 0, or that of an open region, perhaps marked [Relayed].
	Key Word
	// grant holds the fields of a Grant, and a hash of them and the key.
	grant [5]Word
	_     [lineSize - 48]byte
	// Count counts the direct puts and sums, if the grant asks for that. It is never reset.
	Count Word
	_     [lineSize - 8]byte
}

// A key is: bits 0-15 its slot plus 1, or 0 if it has none; 16-61 a serial number. The marks go above.
const (
	keySlotBits = 16
	keyMask     = 1<<62 - 1

	Inside   = 1 << 62 // in a gate: the initiator may touch the region
	Counting = 2 << 62 // in a gate: it has landed its transfer, and has yet to count it or send its notice
	Cut      = 3 << 62 // in a gate: the region closed while it was inside
	Relayed  = 1 << 62 // in a slot: the region is open, but only to requests
)

// GrantFlags are a region's rights, and the counts that a direct transfer must raise.
type GrantFlags uint64

// The flags. The rights are those of an ofi.Access.
const (
	MayRead GrantFlags = 1 << iota
	MayWrite
	CountsReads
	CountsWrites
	CountsInSlot
)

// A store holds one persistent buffer:
//
//	0     preamble   magic, version, length of the buffer, time of its endpoint's birth
//	4096  the buffer
//	      journal    records to the end of the file; aligned for mapping with any page size
//
// A record describes one whole message in the buffer. Its first word is stored last.
const (
	storePreambleSize = 32
	storeDataAt       = pageSize
	journalAlignment  = 64 << 10

	recordSize       = 128
	recordSerialAt   = 0 // order of placement, from 1; 0 in a free record
	recordContextAt  = 8
	recordOffsetAt   = 16
	recordLenAt      = 24
	recordTagAt      = 32
	recordTaggedAt   = 40 // one byte
	recordNameLenAt  = 41 // one byte
	recordNameAt     = 48
	recordChecksumAt = 124 // CRC-32C of bytes 8 to 123 and then of the message
)

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

func encodePreamble(magic string, version uint64, fields ...uint64) []byte {
	file := binary.LittleEndian.AppendUint64([]byte(magic), version)
	for _, field := range fields {
		file = binary.LittleEndian.AppendUint64(file, field)
	}
	return file
}

func decodePreamble(file []byte, magic string, version uint64, fields ...*uint64) error {
	if len(file) < 16 || string(file[:8]) != magic {
		return Corrupt("it does not begin with %q", magic)
	}
	if got := binary.LittleEndian.Uint64(file[8:]); got != version {
		return fmt.Errorf("%w: %d, where this build has %d", ErrVersion, got, version)
	}
	if len(file) < 16+8*len(fields) {
		return Corrupt("it ends after %d bytes", len(file))
	}
	for i, field := range fields {
		*field = binary.LittleEndian.Uint64(file[16+8*i:])
	}
	return nil
}
