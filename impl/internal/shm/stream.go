package shm

// streamSpan returns up to n bytes of the stream at the cursor, short of its wrap.
func (l *link) streamSpan(n int) []byte {
	rest := l.stream[l.streamAt&uint64(len(l.stream)-1):]
	return rest[:min(n, len(rest))]
}

// Stage writes as much of data at the end of the stream as fits in one piece, and returns how much.
// The receiver does not see it yet, and the next Stage writes over whatever has not been produced.
func (s *Sender) Stage(data []byte) (int, error) {
	if s.streamLimit-s.streamAt < uint64(len(data)) {
		consumed := s.consumed.Load()
		if s.streamAt-consumed > uint64(len(s.stream)) {
			return 0, Corrupt("the stream is consumed to %d but produced to %d", consumed, s.streamAt)
		}
		s.streamLimit = consumed + uint64(len(s.stream))
	}
	room := s.streamSpan(min(len(data), int(s.streamLimit-s.streamAt)))
	if len(room) > 0 {
		s.bulk.write(room, data[:len(room)])
	}
	return len(room), nil
}

// Produce adds the first n staged bytes to the stream.
func (s *Sender) Produce(n int) {
	s.streamAt += uint64(n)
	s.produced.Store(s.streamAt)
}

// Consume takes one piece of the stream, as much as is there and fits, and returns how much.
func (r *Receiver) Consume(dst []byte) (int, error) {
	available := r.produced.Load() - r.streamAt
	if available > uint64(len(r.stream)) {
		return 0, Corrupt("the stream of %d bytes claims to hold %d", len(r.stream), available)
	}
	piece := r.streamSpan(min(len(dst), int(available)))
	if len(piece) > 0 {
		r.streamAt += uint64(Read(dst, piece))
		r.consumed.Store(r.streamAt)
	}
	return len(piece), nil
}
