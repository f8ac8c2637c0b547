package shm

import (
	"math/bits"
	"unsafe"
)

// Header describes a message.
type Header struct {
	// Descriptor names the message in acks until its credit is returned.
	Descriptor int
	Len        int
	Tag        uint64
	Mode       Mode
	Tagged     bool
	// Commit holds the credit back until the receiving application commits.
	// If Quiet too, the credit returns as usual, and the commit is only counted.
	Commit, Quiet bool
	HasData       bool
	Data          uint64
	// Offset locates an Eager body in the eager area, and a Direct one in Buffer.
	Offset int
	Buffer uint64
}

// Ack is a receiver's word about one message. Its parts are unchecked.
type Ack uint64

// Kind returns what the ack says.
func (a Ack) Kind() AckKind { return AckKind(a >> ackKindShift & 7) }

// Descriptor returns the message that the ack is about.
func (a Ack) Descriptor() int { return int(uint16(a >> ackDescriptorShift)) }

// Len returns how many bytes a pull asks for.
func (a Ack) Len() int { return int(a >> ackLenShift) }

// link is what both ends keep: views of the segment, and private cursors.
//
// Neither ring needs flow control. A sender reuses a descriptor only after
// reading its last ack, so it can never be a whole lap ahead on headers, nor
// the receiver on acks.
type link struct {
	Signals
	Geometry Geometry

	headers  []slot
	acks     []Word
	cancels  []Word // and then their log
	eager    []byte
	stream   []byte
	requests []Request
	relay    []byte

	produced, consumed, handshake *Word
	requested, served, commits    *Word

	headerAt, ackAt, streamAt, requestAt uint64
	lapShift                             uint8
	// next and lap are the slot and the lap of headerAt.
	next *slot
	lap  uint32
}

func newLink(mem []byte, g Geometry, ownStatusAt, peerStatusAt int) link {
	l := link{
		Signals:   Signals{own: WordAt(mem, ownStatusAt), peer: WordAt(mem, peerStatusAt), status: statusSignature},
		Geometry:  g,
		headers:   arrayAt[slot](mem, headersAt, g.slots()),
		acks:      arrayAt[Word](mem, g.acksAt(), 2*g.slots()),
		cancels:   arrayAt[Word](mem, g.cancelsAt(), g.cancelWords()),
		eager:     mem[g.Eager().Offset:g.Eager().End()],
		stream:    mem[g.Stream().Offset:g.Stream().End()],
		requests:  arrayAt[Request](mem, g.Relay().Offset, g.slots()),
		relay:     mem[g.Relay().End()-g.RelaySize : g.Relay().End()],
		requested: WordAt(mem, requestedAt),
		served:    WordAt(mem, servedAt),
		commits:   WordAt(mem, commitsAt),
		requestAt: g.Start,
		produced:  WordAt(mem, producedAt),
		consumed:  WordAt(mem, consumedAt),
		handshake: WordAt(mem, handshakeAt),
		headerAt:  g.Start,
		ackAt:     g.Start,
		streamAt:  g.Start,
		lapShift:  uint8(bits.TrailingZeros(uint(g.slots()))),
	}
	l.seek(g.Start)
	return l
}

func (l *link) seek(at uint64) { l.headerAt, l.next, l.lap = at, l.slot(at), l.headerLap(at) }
func (l *link) advance()       { l.seek(l.headerAt + 1) }

func (l *link) slot(at uint64) *slot       { return &l.headers[at&uint64(len(l.headers)-1)] }
func (l *link) ack(at uint64) *Word        { return &l.acks[at&uint64(len(l.acks)-1)] }
func (l *link) headerLap(at uint64) uint32 { return uint32(at >> (l.lapShift & 63)) }
func (l *link) ackLap(at uint64) uint64    { return at >> ((l.lapShift + 1) & 63) & ackLapMask }

// Position returns the place in the link of the next header.
func (l *link) Position() uint64 { return l.headerAt }

// Handshake returns the state of the link's offer.
func (l *link) Handshake() Handshake { return Handshake(l.handshake.Load()) }

// Answer settles a standing offer, and reports whether it still stood.
func (l *link) Answer(h Handshake) bool {
	return l.handshake.CompareAndSwap(uint64(Offered), uint64(h))
}

// prefetchLines is how many slots are asked for at a time.
const prefetchLines = 4

// cancelMark is never zero, so that a fresh word cancels nothing.
func cancelMark(position uint64) uint64 { return position<<1 | 1 }

// cancelLog returns the word that tells of the cancel with some count.
func (l *link) cancelLog(count uint16) *Word {
	log := l.cancels[len(l.headers):]
	return &log[int(count)&(len(log)-1)]
}

// Format lays out a new link in zeroed memory that no peer can see yet.
func Format(mem []byte, g Geometry, h Handshake) Sender {
	touch(OpWrite, unsafe.Pointer(&mem[0]), g.Rings().Len)
	copy(mem, encodePreamble(linkMagic, Version, uint64(g.TxSize), uint64(g.EagerSize), uint64(g.StreamSize), uint64(g.RelaySize), g.Start))
	l := newLink(mem, g, senderStatusAt, receiverStatusAt)
	l.own.v, l.peer.v = uint64(statusSignature), uint64(statusSignature)
	l.produced.v, l.consumed.v, l.requested.v, l.served.v = g.Start, g.Start, g.Start, g.Start
	l.handshake.v = uint64(h)
	// An empty place holds the lap before, so that any third value is known to be damage.
	for i := range uint64(len(l.headers)) {
		l.slot(g.Start + i).stamp.v = uint64(l.headerLap(g.Start+i) - 1)
	}
	for i := range uint64(len(l.acks)) {
		l.ack(g.Start + i).v = (l.ackLap(g.Start+i) - 1) & ackLapMask
	}
	return Sender{link: l, nextAck: l.ack(g.Start), answerAt: g.Start, streamLimit: g.Start + uint64(g.StreamSize)}
}

// Attach takes the receiving end of a link that a peer has laid out.
func Attach(mem []byte) (Receiver, error) {
	var preamble [linkPreambleSize]byte
	var txSize, eagerSize, streamSize, relaySize, start uint64
	n := Read(preamble[:], mem)
	if err := decodePreamble(preamble[:n], linkMagic, Version, &txSize, &eagerSize, &streamSize, &relaySize, &start); err != nil {
		return Receiver{}, err
	}
	if txSize < 1 || txSize > MaxTxSize || eagerSize > maxArea || streamSize > maxArea || relaySize > maxArea || bits.OnesCount64(streamSize) != 1 {
		return Receiver{}, Corrupt("impossible sizes %d, %d, %d and %d", txSize, eagerSize, streamSize, relaySize)
	}
	g := Geometry{TxSize: int(txSize), EagerSize: int(eagerSize), StreamSize: int(streamSize), RelaySize: int(relaySize), Start: start}
	if len(mem) != g.Relay().End() {
		return Receiver{}, Corrupt("it has %d bytes and should have %d", len(mem), g.Relay().End())
	}
	return Receiver{link: newLink(mem, g, receiverStatusAt, senderStatusAt)}, nil
}

// Refuse marks a link closed by its receiver, without attaching it.
func Refuse(mem []byte) {
	if len(mem) >= headersAt {
		WordAt(mem, receiverStatusAt).Store(uint64(statusSignature | Closed))
	}
}
