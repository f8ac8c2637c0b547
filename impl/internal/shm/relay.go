package shm

import "unsafe"

func (l *link) request(at uint64) *Request { return &l.requests[at&uint64(len(l.requests)-1)] }

// Request publishes a request, with the bytes of a put. There must be a place for both.
// The receiver serves it after the headers before it, and before those after it.
func (s *Sender) Request(r *Request, payload []byte) {
	Write(s.relay[r.Offset:], payload)
	r.After = uint32(s.headerAt)
	slot := s.request(s.requestAt)
	touch(OpWrite, unsafe.Pointer(slot), lineSize)
	*slot = *r
	s.requestAt++
	s.requested.Store(s.requestAt)
}

// Answered returns how many answers there are to take.
func (s *Sender) Answered() (int, error) {
	served := s.served.Load()
	if served-s.answerAt > s.requestAt-s.answerAt {
		return 0, Corrupt("requests are served to %d but made to %d", served, s.requestAt)
	}
	return int(served - s.answerAt), nil
}

// TakeAnswer takes the oldest answer, which Answered has counted.
func (s *Sender) TakeAnswer() (denied bool, old uint64, err error) {
	slot := s.request(s.answerAt)
	touch(OpRead, unsafe.Pointer(slot), lineSize)
	verdict, old := slot.verdict, slot.old
	if verdict != verdictDone && verdict != verdictDenied {
		return false, 0, Corrupt("a request has the answer %d", verdict)
	}
	s.answerAt++
	return verdict == verdictDenied, old, nil
}

// ReadPiece copies what the receiver has fetched for a get.
func (s *Sender) ReadPiece(dst []byte, r *Request) { Read(dst, s.relay[r.Offset:][:r.Piece]) }

// HasRequest reports whether a request awaits its answer. Asked after a header
// has been seen, it covers every request that was made before that header.
func (r *Receiver) HasRequest() bool { return r.requested.Load() != r.requestAt }

// NextRequest copies and checks the oldest request. It reports false if a header comes first.
func (r *Receiver) NextRequest(q *Request) (due bool, err error) {
	if ahead := r.requested.Load() - r.requestAt; ahead > uint64(len(r.requests)) {
		return false, Corrupt("a ring of %d requests claims to hold %d", len(r.requests), ahead)
	}
	slot := r.request(r.requestAt)
	touch(OpRead, unsafe.Pointer(slot), lineSize)
	*q = *slot
	switch {
	case q.Op > OpFence || q.Notice > 1 || q.Notice == 1 && q.Op != OpPut && q.Op != OpNotice || q.verdict != 0,
		q.Len > MaxLen || q.Done > q.Len || q.Piece > q.Len-q.Done,
		uint64(q.Offset)+uint64(q.Piece) > uint64(len(r.relay)),
		q.Op.Atomic() && (q.Addr%8 != 0 || q.Len != 8 || q.Piece != 8):
		return false, Corrupt("request %+v is malformed", *q)
	case q.After == uint32(r.headerAt):
		return true, nil
	case q.After-uint32(r.headerAt) > uint32(len(r.headers)) || r.Empty(r.Look()):
		return false, Corrupt("a request follows header %d, which has not come", q.After)
	}
	return false, nil
}

// Piece returns the bytes of a checked request, which are the receiver's until it answers.
func (r *Receiver) Piece(q *Request) []byte {
	piece := r.relay[q.Offset:][:q.Piece]
	touch(OpWrite, unsafe.Pointer(unsafe.SliceData(piece)), len(piece))
	return piece
}

// Serve answers the oldest request.
func (r *Receiver) Serve(denied bool, old uint64) {
	slot := r.request(r.requestAt)
	touch(OpWrite, unsafe.Pointer(slot), lineSize)
	if slot.verdict, slot.old = verdictDone, old; denied {
		slot.verdict = verdictDenied
	}
	r.requestAt++
	r.served.Store(r.requestAt)
}
