package engine

// feeding is the sender's side of a link's stream.
type feeding struct {
	// streaming is the send that the receiver is pulling.
	streaming *send
	// staged is how many bytes of the message at stagedFor are ready in the stream, ahead of its pull.
	staged    int
	stagedFor uint64
}

// stage copies the first piece of a new body while its header and the pull are on their way,
// and goes on if the pull is there by then. The copy is wasted if another body is pulled first.
func (e *Endpoint) stage(out *outbound, s *send) (err error) {
	if out.streaming != nil || out.staged > 0 {
		return nil
	}
	out.stagedFor = s.position
	if out.staged, err = out.Stage(s.body[:min(len(s.body), e.settings.ChunkSize)]); err != nil {
		return err
	}
	if err := e.takeAcks(out, allAcks); err != nil || out.streaming == nil {
		return err
	}
	return e.feed(out)
}

// feed gives the pulled body to the receiver in pieces, so that both copy at once.
func (e *Endpoint) feed(out *outbound) (err error) {
	s, n := out.streaming, 0
	if out.stagedFor == s.position {
		n = min(out.staged, len(s.body))
	}
	out.staged = 0
	for budget := e.settings.CopyBudget; len(s.body) > 0; n = 0 {
		if n == 0 {
			if n, err = out.Stage(s.body[:e.nextChunk(len(s.body))]); n == 0 {
				return err
			}
		}
		out.Produce(n)
		e.moves++
		s.body = s.body[n:]
		out.wake()
		if budget -= n; budget <= 0 && len(s.body) > 0 {
			return nil
		}
	}
	out.streaming = nil
	e.handOver(s)
	return nil
}

// nextChunk returns how much of the rest of a body to copy in one piece. Each piece
// costs a fence, but the receiver copies the last one alone, so they shrink towards the end.
func (e *Endpoint) nextChunk(rest int) int {
	size := e.settings.ChunkSize
	return min(rest, size*min(max(rest/(8*size), 1), 4))
}
