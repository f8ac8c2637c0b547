package calls

import "strconv"

// Op is a kind of call or observation. The numbers are those of history.Op,
// which are released, so a new op goes last and nothing may compare them by size.
type Op uint8

// The ops.
const (
	Open Op = iota
	Connect
	Send
	Recv
	Read
	Events
	Peek
	Credits
	Wait
	Cancel
	Commit
	Finish
	Shutdown
	Close
	Crash
	Recover
	Touch
	Stray
	Idle
)

type opInfo struct {
	name string
	// observed marks what a recorder saw, as opposed to a call to the provider.
	observed bool
}

var ops = [...]opInfo{
	Open: {name: "open"}, Connect: {name: "connect"}, Send: {name: "send"}, Recv: {name: "recv"}, Read: {name: "read"},
	Events: {name: "events"}, Peek: {name: "peek"}, Credits: {name: "credits"}, Wait: {name: "wait"},
	Cancel: {name: "cancel"}, Commit: {name: "commit"}, Finish: {name: "finish"}, Shutdown: {name: "shutdown"},
	Close: {name: "close"}, Crash: {name: "crash", observed: true}, Recover: {name: "recover", observed: true},
	Touch: {name: "touch", observed: true}, Stray: {name: "stray", observed: true}, Idle: {name: "idle", observed: true},
}

func (op Op) String() string {
	if int(op) < len(ops) {
		return ops[op].name
	}
	return "invalid(" + strconv.Itoa(int(op)) + ")"
}

// Observed reports whether op is something that a recorder saw, and not a call to the provider.
func (op Op) Observed() bool { return int(op) < len(ops) && ops[op].observed }
