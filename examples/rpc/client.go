package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ofispec/ofispec/ofi"
)

// Client makes calls to one server, from any number of goroutines.
type Client struct {
	name, server ofi.Addr
	ep           ofi.Endpoint
	bug          Bug
	buffers      pool
	reader       sync.WaitGroup

	mu   sync.Mutex
	last ofi.Context
	// pending holds what to do with the entry of each post.
	pending map[ofi.Context]func(ofi.Entry)
}

// Dial opens a client.
func Dial(p ofi.Provider, name, server ofi.Addr, bug Bug) (*Client, error) {
	if len(name) > 255 {
		return nil, errors.New("rpc: the client's name is too long")
	}
	ep, err := p.Open(name, ofi.Config{})
	if err != nil {
		return nil, err
	}
	c := &Client{name: name, server: server, ep: ep, bug: bug, pending: map[ofi.Context]func(ofi.Entry){}}
	c.reader.Go(c.read)
	return c, nil
}

// Close ends the client. No call may be in progress.
func (c *Client) Close() error {
	defer c.reader.Wait()
	return c.ep.Close()
}

func (c *Client) read() {
	var entries [4]ofi.Entry
	for {
		n, err := c.ep.Read(context.Background(), entries[:])
		if err != nil {
			return
		}
		for _, entry := range entries[:n] {
			if then := c.forget(entry.Context); then != nil { // an error may belong to no post
				then(entry)
			}
		}
	}
}

func (c *Client) forget(post ofi.Context) func(ofi.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.pending, post)
	return c.pending[post]
}

// post makes a post under a new context, and has then called with its entry.
func (c *Client) post(ctx context.Context, post func(ofi.Context) error, then func(ofi.Entry)) (ofi.Context, error) {
	c.mu.Lock()
	c.last++
	id := c.last
	c.pending[id] = then
	c.mu.Unlock()

	err := insist(ctx, func() error { return post(id) })
	if err != nil {
		c.forget(id)
	}
	return id, err
}

// Call sends a request and waits for its reply.
func (c *Client) Call(ctx context.Context, body []byte) ([]byte, error) {
	if len(body) > MaxLen {
		return nil, errors.New("rpc: the request is too long")
	}
	// The receive comes first, and stays if the call gives up: a reply with none could hold up those behind it.
	in, replied := c.buffers.get(), make(chan ofi.Entry, 1)
	number, err := c.post(ctx, func(id ofi.Context) error {
		return c.ep.Recv(in, ofi.Recv{Context: id, Filter: ofi.Filter{Tag: ofi.Some(uint64(id))}})
	}, func(entry ofi.Entry) { replied <- entry })
	if err != nil {
		return nil, err
	}

	out := request{uint64(number), c.name, body}.appendTo(c.buffers.get()[:0])
	releaseIf := func(now bool) {
		if now {
			c.buffers.put(out)
		}
	}
	// A send may fail though its message was received, so only the reply says how the call went.
	_, err = c.post(ctx, func(id ofi.Context) error {
		return c.ep.Send(out, ofi.Send{To: c.server, Context: id})
	}, func(ofi.Entry) { releaseIf(c.bug != ReuseAfterSend && c.bug != ReuseAfterReply) })
	if err != nil {
		return nil, err
	}
	releaseIf(c.bug == ReuseAfterSend)

	select {
	case entry := <-replied:
		defer c.buffers.put(in)
		if releaseIf(c.bug == ReuseAfterReply); entry.Err != ofi.OK {
			return nil, fmt.Errorf("rpc: the reply failed: %w", entry.Err)
		}
		return bytes.Clone(in[:entry.Len]), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
