package simulator

import (
	"fmt"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/contract/onesided"
	"github.com/ofispec/ofispec/ofi"
)

// Post is a post as a driver sees it.
type Post struct {
	Endpoint ofi.Addr
	Peer     ofi.Addr // its target, if it has one
	// Number counts the posts of its endpoint, from 1.
	Number int
	Buf    []byte
	// Fills says that the provider writes Buf.
	Fills bool

	transfer transfer
	serial   int
}

func (e *endpoint) show(t transfer, buf []byte) {
	p := t.common()
	e.posted, e.serial = e.posted+1, e.serial+1
	p.shown = &Post{Endpoint: e.addr(), Number: e.posted, Buf: buf, Fills: p.call.Op == calls.Recv || p.call.Op == calls.Get, transfer: t, serial: e.serial}
	if s, ok := t.(sent); ok {
		p.shown.Peer = s.leaving().to.addr()
	}
	e.posts = append(e.posts, t)
	if p.handle != 0 {
		e.driver.Posted(p.shown)
	}
}

// Kind returns "send", "receive", "put", "get" or "atomic".
func (p *Post) Kind() string {
	if op := p.transfer.common().call.Op; op != calls.Recv {
		return op.EntryKind().String()
	}
	return "receive"
}

func (p *Post) String() string { return fmt.Sprintf("%s's %s #%d", p.Endpoint, p.Kind(), p.Number) }

// Question returns a question about the post.
func (p *Post) Question(topic Topic, options int) Question {
	q := p.transfer.common().owner.question(topic, options)
	q.Post = p
	return q
}

// Outstanding reports whether the application has yet to read the post's final entry, and could.
func (p *Post) Outstanding() bool { return p.transfer.common().holding.inPool() && !p.closed() }

func (p *Post) closed() bool { return p.transfer.common().owner.gone() }

// Lent returns the end of Buf that the application has not got back.
func (p *Post) Lent() []byte {
	own := p.transfer.common()
	lent, from := p.Outstanding(), 0
	switch t := p.transfer.(type) {
	case *message:
		lent = lent || t.quiet && !t.copied
	case *access:
		lent = lent || t.quiet && !t.copied
	case *receive:
		from = min(t.returned, len(p.Buf))
	}
	if !lent || p.closed() || own.call.Is(calls.Inject) {
		return nil
	}
	return p.Buf[from:]
}

// Underway reports whether the post is a transfer that has yet to reach its place, and may.
func (p *Post) Underway() bool {
	switch t := p.transfer.(type) {
	case *message:
		return t.live() && t.row().Stage < contract.Placed && !t.row().Is(contract.Lost)
	case *access:
		return t.inFlight()
	}
	return false
}

// Whereabouts says how far an unfinished post has come, in words that follow "is" or "was".
func (p *Post) Whereabouts() string {
	own := p.transfer.common()
	if !own.live() {
		return "over, but for late effects"
	}
	row := own.row()
	if r, ok := p.transfer.(*receive); ok {
		if r.accepting() {
			return "waiting for a message"
		}
		return "taken or withdrawn, with its entry unread"
	}
	m, isMessage := p.transfer.(*message)
	switch {
	case row.Is(contract.Lost):
		return "lost"
	case isMessage && m.waiting() && m.held == yes && row.Stage < contract.Arrived:
		return "still at its sender, waiting for a receive at " + string(p.Peer)
	case row.Stage < contract.Arrived:
		return "still at its sender"
	case row.Stage < contract.Processed:
		return "on its way to " + string(p.Peer)
	case !isMessage:
		return "done at " + string(p.Peer) + ", with an entry unread"
	case row.Holder == 0 && row.Stage < contract.Seen:
		return "at " + string(p.Peer) + ", with no receive to take it"
	case row.Stage < contract.Placed:
		return "at " + string(p.Peer) + ", and not yet in its receive"
	case row.Stage < contract.Seen:
		return "in a receive of " + string(p.Peer) + ", with that entry unread"
	}
	return "received by " + string(p.Peer) + ", with its own entry unread"
}

// Step is a hidden step in words, which follow the name of its post.
type Step struct {
	Words string
	// Receive is the one that the words end with, if any.
	Receive *Post
	// Routine says that an onward step of the post implies this one.
	Routine bool
	// Onward says that it is one of those which bring a message to its receive.
	Onward bool
}

func (s Step) String() string {
	if s.Receive != nil {
		return s.Words + " " + s.Receive.String()
	}
	return s.Words
}

var stepWords = [...]Step{
	contract.Copy:     {Words: "is copied, and is still at its sender", Routine: true},
	contract.Arrive:   {Words: "leaves its sender", Routine: true},
	contract.Process:  {Words: "reaches its target", Routine: true},
	contract.Claim:    {Words: "claims", Routine: true},
	contract.Match:    {Words: "is matched with", Routine: true},
	contract.Place:    {Words: "lands in"},
	contract.Lose:     {Words: "is lost"},
	contract.Retire:   {Words: "takes no more messages"},
	contract.Withdraw: {Words: "is withdrawn"},
	contract.Reject:   {Words: "is rejected as too long"},
	contract.Deny:     {Words: "is denied by its target"},
}

// report tells a driver of a step that is about to be taken.
func (p *Provider) report(t transfer, step onesided.Step) {
	if !p.steered() {
		return
	}
	told := Step{Words: "is counted"}
	switch step.Kind {
	case onesided.Write:
		told.Words = fmt.Sprintf("writes its bytes %d to %d", step.Lo, step.Hi-1)
	case onesided.Fetch:
		told.Words = fmt.Sprintf("fetches its bytes %d to %d", step.Lo, step.Hi-1)
	case onesided.Act:
		told.Words = "acts on its word"
	case onesided.CountSpare:
		told.Words = "a peek or a release is counted"
	case onesided.Inner:
		told = stepWords[step.Inner.Kind]
		switch told.Onward = step.Inner.Kind <= contract.Place; step.Inner.Kind {
		case contract.Claim:
			told.Receive = p.receive(step.Inner.Receive).shown
		case contract.Match, contract.Place:
			told.Receive = p.receive(t.common().row().Holder).shown
		case contract.Retire, contract.Withdraw:
			t = p.receive(step.Inner.Receive)
		}
	}
	var post *Post
	if t != nil {
		post = t.common().shown
	}
	p.driver.Took(post, told)
}

// Context returns the context that a post holds while it is outstanding, or zero.
func (p *Post) Context() ofi.Context {
	switch t := p.transfer.(type) {
	case *receive:
		return t.Context
	case sent:
		if !t.leaving().quiet {
			return t.leaving().context
		}
	}
	return 0
}
