package simulator

import (
	"fmt"
	"slices"
)

// Topic is a kind of choice.
type Topic uint8

// The topics. The table below explains them.
const (
	_ Topic = iota
	Delay
	Stall
	LateReturn
	Linger
	OtherStep
	Refuse
	RefuseCancel
	RefuseClose
	RefuseGone
	OtherExcuse
	FewCredits
	EmptyPoll
	ShortRead
	LateEntry
	Reorder
	OtherEnding
	NoSource
	NoLength
	NoContext
	MissPeek
	OtherSender
	MissCancel
	OtherHolder
	Rendezvous
	HeadOfLine
	Lose
	Reject
	Gap
	MoveOn
	ErrorFirst
	StrayError
	Break
	OtherSide
	DropEntry
	OtherEvent
	Echo
	MissDeath
	Tear
	OtherPiece
	Repeat
	Spill
	Garble
	Picky
	LooseAccess
	Unordered
	OrderLimit
	OddKeys
	ReuseKey
	CountAll
	OldErrors

	// Topics is how many there are.
	Topics
)

type topicInfo struct{ name, hostile string }

// topics holds the name by which a saved failure knows each topic, and what a hostile answer does to its subject.
var topics = [Topics]topicInfo{
	Delay:        {"delay", "%s is held back until nothing else can move"},
	Stall:        {"stall", "%s is held back until nothing else can move"},
	LateReturn:   {"late-return", "%s has taken effect, but does not return until nothing else can move"},
	Linger:       {"linger", "%s stays where it is while the clock goes on to the next poll"},
	OtherStep:    {"other-step", "%s takes its steps in an unusual order"},
	Refuse:       {"refuse", "%s refuses a post, though it has room"},
	RefuseCancel: {"refuse-cancel", "%s refuses a cancel"},
	RefuseClose:  {"refuse-close", "%s refuses to close just now"},
	RefuseGone:   {"refuse-gone", "%s refuses a call because its peer is gone"},
	OtherExcuse:  {"other-excuse", "%s gives peer_gone for a broken connection"},
	FewCredits:   {"few-credits", "%s promises less than it has room for"},
	EmptyPoll:    {"empty-poll", "a poll of %s finds nothing, though something is ready"},
	ShortRead:    {"short-read", "a read of %s returns less than is ready"},
	LateEntry:    {"late-entry", "the entry of %s comes only when nothing else can move"},
	Reorder:      {"reorder", "the entry of %s is overtaken by a younger one"},
	OtherEnding:  {"other-ending", "%s ends in another way that is allowed (any error is, given a cause such as a closed peer)"},
	NoSource:     {"no-source", "%s does not say who sent a message"},
	NoLength:     {"no-length", "%s keeps nothing of a truncated message"},
	NoContext:    {"no-context", "%s leaves out the context of a quiet post that failed"},
	MissPeek:     {"miss-peek", "a peek of %s misses a waiting message"},
	OtherSender:  {"other-sender", "a peek of %s finds a younger message of another sender"},
	MissCancel:   {"miss-cancel", "%s ignores a cancel with no context"},
	OtherHolder:  {"other-holder", "a cancel at %s hits a younger post with the same context"},
	Rendezvous:   {"rendezvous", "%s stays at its sender until it has a receive"},
	HeadOfLine:   {"head-of-line", "at %s and everywhere, a message with no receive holds up what is behind it"},
	Lose:         {"lose", "%s is lost, now that it may be"},
	Reject:       {"reject", "%s fails at its sender, as it is too long for its receive"},
	Gap:          {"gap", "%s leaves a gap in a multi-receive buffer"},
	MoveOn:       {"move-on", "%s is released as soon as it runs short"},
	ErrorFirst:   {"error-first", "at %s an error may overtake the entries of its buffer"},
	StrayError:   {"stray-error", "%s reports a gone peer with an error that belongs to no post"},
	Break:        {"break", "a truncation at %s breaks the connection"},
	OtherSide:    {"other-side", "the connection of %s is broken from the other side"},
	DropEntry:    {"drop-entry", "%s gets no entry after the failure"},
	OtherEvent:   {"other-event", "%s gives its events in another order"},
	Echo:         {"echo", "%s gets an event for its own shutdown"},
	MissDeath:    {"miss-death", "%s gets no event when its peer goes"},
	Tear:         {"tear", "a transfer of %s moves in pieces"},
	OtherPiece:   {"other-piece", "%s moves another piece than its first word"},
	Repeat:       {"repeat", "a transfer of %s moves some bytes twice"},
	Spill:        {"spill", "a refused put of %s leaves bytes behind"},
	Garble:       {"garble", "a race with an atomic spoils what %s reads"},
	Picky:        {"picky", "%s is denied, now that it may be"},
	LooseAccess:  {"loose-access", "from %s on, rights are checked loosely and a denial does harm"},
	Unordered:    {"unordered", "%s is not granted an ordering bit that it wants"},
	OrderLimit:   {"order-limit", "%s orders no overlapping bytes for one of its bits"},
	OddKeys:      {"odd-keys", "from %s on, regions have large keys and addresses"},
	ReuseKey:     {"reuse-key", "%s gives out the key of a closed region again"},
	CountAll:     {"count-all", "%s counts what it need not"},
	OldErrors:    {"old-errors", "a counter of %s waits through an error that was already seen"},
}

func (t Topic) String() string { return topics[t].name }

// Tell says what a hostile answer does to its subject.
func (t Topic) Tell(subject string) string { return fmt.Sprintf(topics[t].hostile, subject) }

// MarshalText returns the topic's name.
func (t Topic) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a topic's name.
func (t *Topic) UnmarshalText(text []byte) error {
	i := slices.IndexFunc(topics[:], func(info topicInfo) bool { return info.name == string(text) })
	if i <= 0 {
		return fmt.Errorf("unknown kind of choice %q", text)
	}
	*t = Topic(i)
	return nil
}
