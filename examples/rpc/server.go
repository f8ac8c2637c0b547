package rpc

import (
	"context"
	"errors"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// Server answers requests, on one goroutine.
type Server struct {
	ep      ofi.Endpoint
	handle  func(body []byte) []byte
	bug     Bug
	buffers pool

	last ofi.Context
	// receives are those outstanding, oldest first. replies are the sends.
	receives []receive
	replies  map[ofi.Context][]byte
	// due is how many requests are yet to come.
	due int
}

type receive struct {
	id       ofi.Context
	buf      []byte
	canceled bool
}

// busyDepth is how many receives a server keeps while it has work. With none, it keeps one.
const busyDepth = 2

// Listen opens a server. Its handler gives at most [MaxLen] bytes.
func Listen(p ofi.Provider, name ofi.Addr, handle func(body []byte) []byte, bug Bug) (*Server, error) {
	ep, err := p.Open(name, ofi.Config{})
	if err != nil {
		return nil, err
	}
	return &Server{ep: ep, handle: handle, bug: bug, replies: map[ofi.Context][]byte{}}, nil
}

// Serve answers so many calls, and closes.
func (s *Server) Serve(ctx context.Context, calls int) (err error) {
	defer func() { err = errors.Join(err, s.ep.Close()) }()
	s.due = calls
	var entries [4]ofi.Entry
	for err = s.keep(ctx, busyDepth); err == nil && s.due+len(s.replies) > 0; {
		var n int
		n, err = s.ep.Read(ctx, entries[:])
		for _, entry := range entries[:n] {
			err = errors.Join(err, s.take(ctx, entry))
		}
		if err == nil {
			err = s.keep(ctx, min(1+len(s.replies), busyDepth))
		}
	}
	return err
}

// keep posts or cancels receives until so many are wanted.
func (s *Server) keep(ctx context.Context, depth int) error {
	depth = min(depth, s.due)
	for i := range s.receives {
		r := &s.receives[i]
		if r.canceled {
			continue
		}
		if depth--; depth >= 0 {
			continue
		}
		if err := insist(ctx, func() error { return s.ep.Cancel(r.id) }); err != nil {
			return err
		}
		r.canceled = true
	}
	for range depth {
		s.last++
		r := receive{id: s.last, buf: s.buffers.get()}
		if err := insist(ctx, func() error { return s.ep.Recv(r.buf, ofi.Recv{Context: r.id}) }); err != nil {
			return err
		}
		s.receives = append(s.receives, r)
	}
	return nil
}

func (s *Server) take(ctx context.Context, entry ofi.Entry) error {
	if buf, ok := s.replies[entry.Context]; ok {
		delete(s.replies, entry.Context) // if it failed, its client is gone
		s.buffers.put(buf)
		return nil
	}
	i := slices.IndexFunc(s.receives, func(r receive) bool { return r.id == entry.Context })
	if i < 0 {
		return nil // an error may belong to no post
	}
	if s.bug == EntriesInOrder && entry.Err == ofi.OK {
		i = 0
	}
	r := s.receives[i]
	s.receives = slices.Delete(s.receives, i, i+1)
	defer s.buffers.put(r.buf)
	if entry.Err != ofi.OK || s.bug == CancelWins && r.canceled {
		return nil
	}
	return s.answer(ctx, r.buf[:entry.Len])
}

func (s *Server) answer(ctx context.Context, message []byte) error {
	req, err := parseRequest(message)
	if err != nil {
		return err
	}
	s.due--
	s.last++
	// Only from level transmit on does the entry say that the reply no longer needs this endpoint.
	reply := ofi.Send{To: req.client, Context: s.last, Tag: ofi.Some(req.number), Level: ofi.LevelTransmit}
	if s.bug == CloseAfterInject {
		reply.Level = ofi.LevelInject
	}
	buf := s.buffers.get()
	buf = buf[:copy(buf, s.handle(req.body))]
	s.replies[reply.Context] = buf
	return insist(ctx, func() error { return s.ep.Send(buf, reply) })
}
