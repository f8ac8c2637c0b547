package userspec

import "slices"

// stall names the sends that are kept from ending, and why that is legal.
func (n *narrator) stall(fabric value) {
	n.hide("The provider stalls.")
	open := func(e value) bool { return fabric.at("open").at(e.bare()) == "TRUE" }
	messages := n.messages(fabric)
	for i, m := range messages {
		if m.at("ended") == "TRUE" || !open(m.at("from")) || !open(m.at("to")) {
			continue
		}
		if m.at("stage").bare() != "seen" {
			n.add(". The send of message %d need not end until %s reads it", i+1, m.at("to").bare())
		} else if k := slices.IndexFunc(messages, func(k value) bool { return blocks(k, m) }); k >= 0 {
			n.add(". The send of message %d need not end until message %d has a receive", i+1, k+1)
		}
	}
}

// blocks reports whether the acknowledgement of m may be stuck behind k, as in Fabric's Stuck.
func blocks(k, m value) bool {
	return k.at("from") == m.at("to") && k.at("to") == m.at("from") && k.at("receive") == "0" && k.at("lost") == "FALSE" &&
		slices.Contains([]string{"posted", "copied"}, k.at("stage").bare())
}
