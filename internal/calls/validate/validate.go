// Package validate refuses a history that could not be the record of any run,
// with any provider, however faulty.
package validate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/calls/codec"
	"github.com/ofispec/ofispec/internal/calls/store"
	"github.com/ofispec/ofispec/ofi"
)

// Facts are what validation learns on its way.
type Facts struct {
	// Named holds, in order, the messages that a commit or a recover names.
	Named []calls.MsgID
	// Actions is how many the calls split into.
	Actions int
}

// History checks calls in memory, and returns a store of them. A refusal is a [*calls.Error].
func History(h *calls.History) (store.Store, Facts, error) {
	if err := codec.CheckProfile(h.Profile); err != nil {
		return nil, Facts{}, err
	}
	for i := range h.Calls {
		if err := h.Calls[i].WellFormed(h.Timed); err != nil {
			return nil, Facts{}, &calls.Error{Line: h.Calls[i].Line, Call: i + 1, Cause: err.Error()}
		}
	}
	list := store.NewList(h)
	facts, err := Store(list)
	return list, facts, err
}

// Store checks that well-formed calls fit together. A refusal is a [*calls.Error].
func Store(s store.Store) (Facts, error) {
	v := validator{
		store: s, names: s.Names(), timed: s.Timed(),
		queues: map[calls.Name]bool{}, vectors: map[calls.Name]bool{}, domains: map[calls.Name]bool{}, regions: map[region]moment{},
	}
	// A timed history is in no order, so each pass gathers what the next relies on.
	if err := v.pass(calls.SetOf(calls.Open), v.noteOpen); err != nil {
		return Facts{}, err
	}
	if err := v.pass(calls.SetOf(calls.Connect, calls.Crash, calls.Close, calls.Register), v.noteMilestone); err != nil {
		return Facts{}, err
	}
	if err := v.checkCalls(); err != nil {
		return Facts{}, err
	}
	slices.Sort(v.named)
	return Facts{Named: slices.Compact(v.named), Actions: v.actions}, v.checkSentOnce()
}

type validator struct {
	store store.Store
	names *calls.Names
	timed bool

	lives           []life              // by name
	queues, vectors map[calls.Name]bool // a queue is true if its entries may have no kind
	domains         map[calls.Name]bool
	regions         map[region]moment // their registers
	opened, actions int
	sent, named     []calls.MsgID
}

// call is the call under inspection.
type call struct {
	*calls.Action // the first
	parts         []calls.Action
	at            moment
}

func (c *call) refused() bool { return !c.Op.TakesEffect(c.Result) }

// moment is where and when a call happened. The zero moment is of one that never did.
type moment struct {
	line, number int
	start, end   int64
}

func (m moment) happened() bool { return m.number != 0 }
func (m moment) String() string { return calls.Place(m.line, m.number) }

// mayFollow says whether m can have taken effect after the milestone.
func (m moment) mayFollow(milestone moment) bool {
	return milestone.happened() && milestone.start <= m.end
}

// life holds the milestones of one endpoint.
type life struct {
	kind                       ofi.EndpointType
	kindless                   bool
	peer, domain               calls.Name
	open, connect, crash, gone moment
}

func (v *validator) pass(ops calls.OpSet, check func(*call) error) error {
	var c call
	return v.store.Scan(ops, func(index int, actions []calls.Action) error {
		a := &actions[0]
		c.Action, c.parts, c.at = a, actions, moment{a.Line, index + 1, a.Start, a.End}
		if !v.timed {
			c.at.end = c.at.start // even one that never returned cannot wait for a later line
		}
		if err := check(&c); err != nil {
			return &calls.Error{Line: c.at.line, Call: c.at.number, Cause: err.Error()}
		}
		return nil
	})
}

func (v *validator) quote(name calls.Name) string { return calls.Quote(v.names.Addr(name)) }

func (v *validator) noteOpen(c *call) error {
	if c.refused() {
		return nil
	}
	for int(c.Endpoint) >= len(v.lives) {
		v.lives = append(v.lives, life{})
	}
	l := &v.lives[c.Endpoint]
	if l.open.happened() {
		return fmt.Errorf("endpoint %s was already opened, on %v; give each endpoint a name of its own", v.quote(c.Endpoint), l.open)
	}
	if v.opened++; v.opened > calls.MaxEndpoints {
		return fmt.Errorf("the history opens more than the limit of %d endpoints", calls.MaxEndpoints)
	}
	if l.open, l.domain = c.at, c.Endpoint; c.Extra != nil {
		l.kind = c.Extra.Config.Type
	}
	if b := c.Extra.Bound; b != nil {
		l.kindless, v.vectors[b.AV] = b.Format == calls.FormatContext, true
		v.queues[b.TxQueue] = v.queues[b.TxQueue] || l.kindless
		v.queues[b.RxQueue] = v.queues[b.RxQueue] || l.kindless
		l.domain, v.domains[b.Domain] = cmp.Or(b.Domain, l.domain), true
	}
	return nil
}

func (v *validator) isUnknown(name calls.Name) bool {
	return name != calls.Nobody && (int(name) >= len(v.lives) || !v.lives[name].open.happened())
}

// NeverOpened ends the cause of the refusal that a part of a history gets.
const NeverOpened = "is never opened"

func (v *validator) checkNames(c *call) error {
	name := c.Endpoint
	for i := 0; i < len(c.parts) && !v.isUnknown(name); i++ {
		if name = c.parts[i].Endpoint; !v.isUnknown(name) {
			name = c.parts[i].Peer
		}
	}
	if c.Extra != nil && !v.isUnknown(name) {
		name = c.Extra.Found.Source
	}
	if v.isUnknown(name) {
		return fmt.Errorf("endpoint %s %s", v.quote(name), NeverOpened)
	}
	return nil
}

func (v *validator) noteMilestone(c *call) error {
	if v.checkNames(c) != nil || c.refused() {
		return nil //nolint:nilerr // the last pass reports the name, at its first use
	}
	switch c.Op {
	case calls.Connect:
		return v.noteConnect(c)
	case calls.Register:
		return v.noteRegister(c)
	}
	l := &v.lives[c.Endpoint]
	if c.Op == calls.Crash && (!l.crash.happened() || c.at.end < l.crash.end) {
		l.crash = c.at
	}
	if !l.gone.happened() || c.at.start < l.gone.start {
		l.gone = c.at
	}
	return nil
}

func (v *validator) noteConnect(c *call) error {
	switch c.Peer {
	case calls.Nobody:
		return errors.New(`connect has no "to"`)
	case c.Endpoint:
		return fmt.Errorf("endpoint %s connects to itself", v.quote(c.Endpoint))
	}
	for _, pair := range [][2]calls.Name{{c.Endpoint, c.Peer}, {c.Peer, c.Endpoint}} {
		switch name, l := pair[0], &v.lives[pair[0]]; {
		case l.kind != ofi.Connected:
			return fmt.Errorf(`endpoint %s cannot connect, since it was not opened with "type":"msg"`, v.quote(name))
		case l.connect.happened():
			return fmt.Errorf("endpoint %s was already connected, on %v; one line stands for both sides", v.quote(name), l.connect)
		case !c.at.mayFollow(l.open):
			return fmt.Errorf("this connect is over before %s is opened, on %v", v.quote(name), l.open)
		default:
			l.connect, l.peer = c.at, pair[1]
		}
	}
	return nil
}

// checkCalls gives each piece of the history to a copy of v, and gathers what they have learned.
func (v *validator) checkCalls() error {
	sends := calls.SetOf(calls.Send)
	pieces, room := v.store.Pieces(), make([]calls.MsgID, v.store.Count(sends))
	v.sent = room[:0]
	copies, errs := make([]*validator, len(pieces)), make([]error, len(pieces))
	var work sync.WaitGroup
	for i, piece := range pieces {
		own := new(*v)
		copies[i], own.store, own.sent, room = own, piece, room[:0], room[piece.Count(sends):]
		work.Go(func() { errs[i] = own.pass(calls.AllOps, own.checkCall) })
	}
	work.Wait()
	for _, own := range copies {
		v.actions, v.sent, v.named = v.actions+own.actions, append(v.sent, own.sent...), append(v.named, own.named...)
	}
	return cmp.Or(errs...)
}

func (v *validator) checkCall(c *call) error {
	if v.actions += len(c.parts); c.Op == calls.Open {
		return nil
	}
	if err := v.checkNames(c); err != nil {
		return err
	} else if err := v.checkObjects(c); err != nil {
		return err
	} else if err := v.checkRegion(c); err != nil || c.Endpoint == calls.Nobody || c.Object != calls.Nobody {
		return err
	}
	if c.Op == calls.Commit && c.Msg != 0 {
		v.named = append(v.named, c.Msg)
	} else if c.Extra != nil {
		v.named = append(v.named, c.Extra.Recovered...)
	}
	switch l := &v.lives[c.Endpoint]; {
	case c.at.start < l.open.start:
		return fmt.Errorf("this %s begins before %s is opened, on %v", c.Op, v.quote(c.Endpoint), l.open)
	case c.Op == calls.Recover && !c.refused() && !c.at.mayFollow(l.gone):
		return fmt.Errorf("endpoint %s is recovered before it has crashed or closed", v.quote(c.Endpoint))
	case c.Op == calls.Recover || c.Op == calls.Crash:
	case l.crash.happened() && c.at.start > l.crash.end:
		return fmt.Errorf("this %s begins after %s crashed, on %v", c.Op, v.quote(c.Endpoint), l.crash)
	case c.Op.Class() == calls.Post && c.Op != calls.Recv:
		return v.checkSend(c, l)
	}
	return nil
}

func (v *validator) checkObjects(c *call) error {
	var kindless, bound bool
	switch {
	case c.Object == calls.Nobody:
		kindless = c.Op == calls.Read && v.lives[c.Endpoint].kindless
	case c.Op == calls.Read:
		if kindless, bound = v.queues[c.Object]; !bound {
			return fmt.Errorf(`no open has %s as its "tx_cq" or "rx_cq"`, v.quote(c.Object))
		}
	case c.OneSided != nil:
		if !v.domains[c.Object] {
			return fmt.Errorf(`no open has %s as its "domain"`, v.quote(c.Object))
		}
	case !v.vectors[c.Object]:
		return fmt.Errorf(`no open has %s as its "av"`, v.quote(c.Object))
	}
	for i := 0; i < len(c.parts) && !kindless; i++ {
		if c.parts[i].Is(calls.AnyKind) {
			return errors.New(`an entry has no "kind", which only "cq_format":"context" allows`)
		}
	}
	return nil
}

func (v *validator) checkSend(c *call, l *life) error {
	connected := l.kind == ofi.Connected
	switch {
	case connected && !c.at.mayFollow(l.connect):
		return fmt.Errorf("endpoint %s is of type msg, and sends with no connection", v.quote(c.Endpoint))
	case c.refused(): // it sent nothing, so a retry may use its msg
	case connected && c.Peer != calls.Nobody && c.Peer != l.peer:
		return fmt.Errorf("endpoint %s sends to %s, but is connected to %s", v.quote(c.Endpoint), v.quote(c.Peer), v.quote(l.peer))
	case !connected && c.Peer == calls.Nobody:
		return fmt.Errorf(`%s has no "to"`, c.Op)
	case !connected && v.lives[c.Peer].kind == ofi.Connected:
		return fmt.Errorf("endpoint %s is of type rdm, and sends to %s of type msg", v.quote(c.Endpoint), v.quote(c.Peer))
	case c.Msg != 0:
		v.sent = append(v.sent, c.Msg)
	}
	return nil
}

// checkSentOnce sorts the ids, which takes a fifth of the memory of a map. Only
// if some are repeated does it go back to find where.
func (v *validator) checkSentOnce() error {
	slices.Sort(v.sent)
	repeated := v.sent[:0]
	for i, last := 0, calls.MsgID(0); i < len(v.sent); i++ {
		if v.sent[i] == last {
			repeated = append(repeated, last)
		}
		last = v.sent[i]
	}
	if len(repeated) == 0 {
		return nil
	}
	first := map[calls.MsgID]moment{}
	return v.pass(calls.SetOf(calls.Send), func(c *call) error {
		if _, ok := slices.BinarySearch(repeated, c.Msg); !ok || c.refused() {
			return nil
		}
		if earlier, ok := first[c.Msg]; ok {
			return fmt.Errorf("msg %d was already sent, on %v", c.Msg, earlier)
		}
		first[c.Msg] = c.at
		return nil
	})
}
