package userspec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/specs/tlc"
)

// Step is one step of a counterexample.
type Step struct {
	// Text says what happened in the fabric, or else names the user's action.
	Text string `json:"text"`
	// Hidden marks a step of the provider's.
	Hidden bool `json:"hidden,omitempty"`
	// Changes holds what the user's variables became, such as `seen["a"] = 2`.
	Changes []string `json:"changes,omitempty"`
}

// narrator reads each step off the states around it. A variable that named the
// latest step would be simpler, but would multiply the states of every user's spec.
type narrator struct {
	story []Step
	// sent holds each message's sender and context. Its place here is its number in the story.
	sent [][2]value
	// moving is the number of the message that the provider moved in the latest step, or 0.
	moving int
}

func tell(trace []tlc.State) []Step {
	var n narrator
	for i, after := range trace[1:] {
		_, was := fabricOf(trace[i])
		if _, is := fabricOf(after); !n.fabricStep(was, is) {
			n.say("%s", after.Action)
		}
		step := &n.story[len(n.story)-1]
		step.Changes = append(step.Changes, changes(trace[i], after)...)
	}
	return n.story
}

// fabricOf returns the variable of Fabric.tla, or nothing if the spec does not have it.
// It is known by its fields, since an INSTANCE may rename it.
func fabricOf(s tlc.State) (name string, fabric value) {
	for _, name := range s.Names() {
		text, _ := s.Var(name)
		if v := value(text); v.at("stalled") != "" && v.at("messages") != "" && v.at("receives") != "" {
			return name, v
		}
	}
	return "", ""
}

// changes lists what differs in the user's variables.
func changes(before, after tlc.State) (list []string) {
	fabric, _ := fabricOf(after)
	for _, name := range slices.Sorted(slices.Values(after.Names())) {
		was, _ := before.Var(name)
		if is, _ := after.Var(name); name != fabric {
			list = append(list, differences(name, value(was), value(is))...)
		}
	}
	return list
}

func (n *narrator) say(format string, args ...any) {
	n.story, n.moving = append(n.story, Step{Text: fmt.Sprintf(format, args...)}), 0
}

func (n *narrator) hide(format string, args ...any) {
	n.say(format, args...)
	n.story[len(n.story)-1].Hidden = true
}

// add lengthens the latest step's text, before its full stop.
func (n *narrator) add(format string, args ...any) {
	last := &n.story[len(n.story)-1]
	last.Text = strings.TrimSuffix(last.Text, ".") + fmt.Sprintf(format, args...) + "."
}

// move joins a run of hidden steps of one message into one sentence.
func (n *narrator) move(number int, what string) {
	if n.moving == number {
		n.add(", %s", what)
		return
	}
	n.hide("Message %d %s.", number, what)
	n.moving = number
}

// fabricStep reports whether there was one. The order matters, since a close
// changes messages too, and a claim or a read both a message and a receive.
func (n *narrator) fabricStep(before, after value) bool {
	for e := range changed(before.at("open"), after.at("open")) {
		n.say("%s closes.", e.key)
		was := n.messages(before)
		for i, m := range n.messages(after) {
			if m.at("lost") != was[i].at("lost") {
				n.add(", and loses message %d", i+1)
			}
		}
		return true
	}
	for e, was := range changed(before.at("messages"), after.at("messages")) {
		for m, was := range changed(was, e.value) {
			n.messageStep(was, m.value)
			return true
		}
	}
	for e, was := range changed(before.at("receives"), after.at("receives")) {
		for r, was := range changed(was, e.value) {
			if was == "" {
				n.say("%s posts receive %s.", e.key, r.key)
			} else {
				n.say("%s reads that receive %s failed.", e.key, r.key)
			}
			return true
		}
	}
	stalls := before.at("stalled") != after.at("stalled")
	if stalls {
		n.stall(after)
	}
	return stalls
}

// messages lists those of the fabric in the order in which they were sent.
func (n *narrator) messages(fabric value) (list []value) {
	for _, id := range n.sent {
		list = append(list, fabric.at("messages").at(id[0].bare()).at(string(id[1])))
	}
	return list
}

var stageStories = map[string]string{
	"copied": "is copied", "arrived": "arrives", "processed": "is taken in", "matched": "is matched", "placed": "is placed",
}

func (n *narrator) messageStep(before, m value) {
	id := [2]value{m.at("from"), m.at("context")}
	if before == "" {
		n.sent = append(n.sent, id)
	}
	number := slices.Index(n.sent, id) + 1
	from, to, stage := m.at("from").bare(), m.at("to").bare(), m.at("stage").bare()
	succeeds := m.at("outcome").bare() == "sent"
	differs := func(field string) bool { return before.at(field) != m.at(field) }
	switch {
	case before == "":
		n.say("%s sends %s to %s at level %s: message %d.", from, m.at("body"), to, m.at("level").bare(), number)
		if m.at("lost") == "TRUE" {
			n.add(", which is lost")
		}
	case differs("ended") && succeeds:
		n.say("%s reads that the send of message %d succeeded.", from, number)
	case differs("ended"):
		n.say("%s reads that the send of message %d failed.", from, number)
	case differs("outcome") && succeeds:
		n.hide("The send of message %d will succeed, though %s has closed.", number, to)
	case differs("outcome"):
		n.hide("The send of message %d will fail, as it may once %s has closed.", number, to)
	case stage == "seen":
		n.say("%s receives message %d.", to, number)
	case differs("lost"):
		n.move(number, fmt.Sprintf("is lost: it had not left %s, which has closed", from))
	case differs("receive"):
		n.move(number, "claims receive "+string(m.at("receive")))
	default:
		n.move(number, stageStories[stage])
	}
}
