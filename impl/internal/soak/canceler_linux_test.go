package soak

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// canceler is either side of the cancel soak. They take turns. One sends a batch and cancels much of it, and
// once each send has ended it sends a summary of those that succeeded. The other holds that against what came.
type canceler struct {
	ep   ofi.Endpoint
	peer ofi.Addr
	// window is how many receives it keeps posted. It is narrow, so that letters wait.
	window int
	// status is told cancelsBegin and cancelsEnd, which lets the survivor see how a victim died.
	status io.Writer

	inbox, private, shared []byte
	expected               [letterMax]byte

	round, turn uint32
	batch
	// These are its own sends: those with no entry yet, those of them that it has canceled, and the successes.
	outstanding, canceling, succeeded letterSet
	// These are the peer's. Only a letter from next on may still come.
	received letterSet
	next     int

	own, peers *cancelCounts
	// gone says that some call or entry has told of the peer's death, and sentinelEnded that the sentinel's has.
	gone, sentinelEnded bool
}

// A letter's context is its index plus firstLetter, and a receive's likewise.
const (
	sentinelContext ofi.Context = 1
	firstLetter     ofi.Context = 2
	firstInbox                  = firstLetter + batchMax
)

const (
	cancelsBegin, cancelsEnd = "(", ")"
	summarySize              = 4
)

var unwantedTag = ofi.Some[uint64](1)

func (c *canceler) open(provider ofi.Provider, name ofi.Addr) (err error) {
	c.window = 1 + int(c.round%3)
	if c.ep, err = provider.Open(name, ofi.Config{TxSize: batchTxSize, RxSize: c.window}); err != nil {
		return err
	}
	c.inbox, c.private = make([]byte, c.window*letterMax), make([]byte, batchMax*letterMax)
	c.shared, err = c.ep.(ofi.Allocator).Alloc(batchMax*letterMax, ofi.SharedMemory)
	for i := 0; i < c.window && err == nil; i++ {
		err = c.post(firstInbox + ofi.Context(i))
	}
	return err
}

func slot(buf []byte, i int) []byte { return buf[i*letterMax:][:letterMax] }

func (c *canceler) post(context ofi.Context) error {
	return c.ep.Recv(slot(c.inbox, int(context-firstInbox)), ofi.Recv{Context: context})
}

// play sends in every other turn, until the peer has gone. It calls onTurn before each.
func (c *canceler) play(ctx context.Context, firstTurn uint32, onTurn func()) error {
	// The sentinel waits at the peer through every cancel, and its entry tells of a death.
	err := c.ep.Send(nil, ofi.Send{To: c.peer, Context: sentinelContext, Tag: unwantedTag, Level: ofi.LevelMatch})
	c.batch = planBatch(c.round, 0)
	for err == nil && !c.gone {
		if onTurn(); c.turn%2 == firstTurn {
			err = c.sendBatch(ctx)
		} else {
			turn := c.turn
			err = c.readUntil(ctx, func() bool { return c.turn != turn || c.gone })
		}
	}
	if err == nil {
		err = c.settle(ctx)
	}
	if err != nil {
		return fmt.Errorf("round %d, turn %d, with the sends %b outstanding and %b canceled: %w", c.round, c.turn, c.outstanding, c.canceling, err)
	}
	return nil
}

func (c *canceler) endTurn(counts *cancelCounts, succeeded letterSet) {
	counts.add(c.batch, succeeded)
	c.turn++
	c.batch, c.succeeded, c.received, c.next = planBatch(c.round, c.turn), 0, 0, 0
}

func (c *canceler) source(i int) []byte {
	if c.letters[i].route == direct {
		return slot(c.shared, i)
	}
	return slot(c.private, i)
}

func (c *canceler) send(data []byte, opts ofi.Send) error {
	opts.To = c.peer
	err := c.ep.Send(data, opts)
	if errors.Is(err, ofi.ErrPeerGone) {
		c.gone = true
		return nil
	}
	return err
}

func (c *canceler) sendBatch(ctx context.Context) error {
	for i, l := range c.letters {
		opts := ofi.Send{Context: firstLetter + ofi.Context(i), Level: l.level}
		if l.fate == unwanted {
			opts.Tag = unwantedTag
		}
		if err := c.send(l.fill(c.source(i), l.size), opts); err != nil || c.gone {
			return err
		}
		if c.outstanding |= 1 << i; c.timing == oneByOne {
			if err := c.cancelDue(); err != nil {
				return err
			}
		}
	}
	if c.timing == afterAPause {
		pause(200 * time.Microsecond)
	}
	if err := c.cancelDue(); err != nil {
		return err
	}
	if err := c.readUntil(ctx, func() bool { return c.outstanding == 0 }); err != nil || c.gone {
		return err
	}
	if err := c.ep.Wait(ctx, c.peer, ofi.Credits{Tx: ofi.Some(batchMax)}); err != nil {
		return fmt.Errorf("a credit has not come back: %w", err)
	}
	err := c.send(binary.LittleEndian.AppendUint32(nil, uint32(c.succeeded)), ofi.Send{Inject: true, Quiet: true})
	c.endTurn(c.own, c.succeeded)
	return err
}

// cancelDue cancels each outstanding send that is meant for it.
func (c *canceler) cancelDue() error {
	for i, l := range c.letters {
		if l.fate != kept && (c.outstanding &^ c.canceling).has(i) {
			c.setCanceling(c.canceling | 1<<i)
			if err := c.ep.Cancel(firstLetter + ofi.Context(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *canceler) setCanceling(s letterSet) {
	if c.canceling == 0 && s != 0 {
		_, _ = io.WriteString(c.status, cancelsBegin)
	} else if c.canceling != 0 && s == 0 {
		_, _ = io.WriteString(c.status, cancelsEnd)
	}
	c.canceling = s
}

func (c *canceler) readUntil(ctx context.Context, done func() bool) (err error) {
	for err == nil && !done() {
		_, err = c.take(func(entries []ofi.Entry) (int, error) { return c.ep.Read(ctx, entries) })
	}
	return err
}

func (c *canceler) take(read func([]ofi.Entry) (int, error)) (int, error) {
	var entries [8]ofi.Entry
	n, err := read(entries[:])
	for _, e := range entries[:n] {
		if e.Kind == ofi.EntryRecv {
			err = c.arrived(e)
		} else {
			err = c.ended(e)
		}
		if err != nil {
			return 0, fmt.Errorf("%w: %+v", err, e)
		}
	}
	return n, err
}

func (c *canceler) ended(e ofi.Entry) error {
	if e.Context == sentinelContext && e.Err == ofi.ErrPeerGone && !c.sentinelEnded {
		c.gone, c.sentinelEnded = true, true
		return nil
	}
	i := int(e.Context - firstLetter)
	if i < 0 || !c.outstanding.has(i) {
		return errors.New("an entry that no send is owed")
	}
	switch l := c.letters[i]; {
	case e.Err == ofi.OK && l.fate != unwanted:
		c.succeeded |= 1 << i
	case e.Err == ofi.ErrCanceled && c.canceling.has(i):
	case e.Err == ofi.ErrPeerGone:
		c.gone = true
	default:
		return fmt.Errorf("a wrong end for %+v", l)
	}
	clear(c.source(i)[:c.letters[i].size]) // so that a late copy is torn
	if c.outstanding &^= 1 << i; !c.gone {
		c.setCanceling(c.canceling &^ (1 << i))
	}
	return nil
}

func (c *canceler) arrived(e ofi.Entry) (err error) {
	switch data := slot(c.inbox, int(e.Context-firstInbox))[:e.Len]; {
	case e.Err == ofi.ErrPeerGone:
		c.gone = true
	case e.Err != ofi.OK:
		err = errors.New("a receive has failed")
	case len(data) == summarySize:
		succeeded := letterSet(binary.LittleEndian.Uint32(data))
		if lost := succeeded &^ c.received; lost != 0 {
			return fmt.Errorf("the sends %b succeeded, but their letters never came", lost)
		}
		c.endTurn(c.peers, succeeded)
	default:
		err = c.accept(data)
	}
	if err != nil {
		return err
	}
	return c.post(e.Context)
}

// accept checks that data is one of the letters still to come. The contract lets a canceled one come or not.
func (c *canceler) accept(data []byte) error {
	for ; c.next < len(c.letters); c.next++ {
		l := c.letters[c.next]
		if l.fate != unwanted && bytes.HasPrefix(data, l.fill(c.expected[:], idSize)) {
			if !bytes.Equal(data, l.fill(c.expected[:], l.size)) {
				return fmt.Errorf("%+v is torn", l)
			}
			c.received |= 1 << c.next
			c.next++
			return nil
		}
		// A longer one may have died with its sender. If not, the summary tells.
		if l.fate == kept && l.route <= eager {
			return fmt.Errorf("%+v is lost or overtaken", l)
		}
	}
	return fmt.Errorf("a message that begins %x is torn, repeated or out of order", data[:min(len(data), idSize)])
}

// settle follows the peer's death: each send ends once, and every credit comes back.
func (c *canceler) settle(ctx context.Context) error {
	err := c.readUntil(ctx, func() bool { return c.outstanding == 0 && c.sentinelEnded })
	for n := 1; n > 0 && err == nil; {
		n, err = c.take(c.ep.Poll)
	}
	if err != nil {
		return err
	}
	credits, err := c.ep.Credits(c.peer)
	if want := (ofi.Credits{Tx: ofi.Some(batchTxSize), Rx: ofi.Some(0)}); err == nil && credits != want {
		return fmt.Errorf("the credits are %+v, not %+v", credits, want)
	}
	return err
}
