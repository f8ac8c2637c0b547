package perturb

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/record/hook"
)

// A Description tells a user of a freedom.
type Description struct {
	// Does says what the provider does, Why where the man pages allow it, and Advice what a program must do about it.
	Does, Why, Advice string
}

type freedom struct {
	Description
	needs    hook.Freedoms // without which it has nothing to act on
	optIn    bool          // real programs cannot bear it
	percents []int
	spans    []int
}

var (
	rareToHeavy = []int{1, 5, 20, 50, 90}
	delays      = []int{2, 8, 64, 512}
)

var catalogue = [hook.FreedomCount]freedom{
	hook.Refuse: {percents: rareToHeavy, spans: []int{1, 2, 8}, Description: Description{
		Does:   "A post gives -FI_EAGAIN, though there is room for it.",
		Why:    "fi_msg(3), RETURN VALUE: a provider may be short of resources at any post, for reasons of its own.",
		Advice: "Be ready to try any post again, even one made while handling an entry, and read the queue in between.",
	}},
	hook.Reorder: {percents: rareToHeavy, spans: delays, Description: Description{
		Does:   "An entry comes late, and after later ones. With defer, so does a message whose order was not promised.",
		Why:    "fi_endpoint(3), comp_order and msg_order: there is no order but the one that the endpoint's attributes give.",
		Advice: "Go by each entry's context, and ask for the ordering bits that you rely on.",
	}},
	hook.ShortRead: {percents: rareToHeavy, Description: Description{
		Does:   "A read gives fewer entries than are ready, or none.",
		Why:    "fi_cq(3), fi_cq_read: the count is only the most that a read may return.",
		Advice: "Read until the entry that you need has come, and do not take an empty read for an empty queue.",
	}},
	hook.Defer: {percents: rareToHeavy, spans: delays, Description: Description{
		Does:   "A send stays at its sender for a while, even after an inject has returned or an inject-level entry was read.",
		Why:    "fi_cq(3), COMPLETION EVENT SEMANTICS, and fi_msg(3), fi_inject: those only give the buffer back, and say nothing of where the message is.",
		Advice: "Leave a buffer alone until its entry, and ask for FI_TRANSMIT_COMPLETE to know that a message has left.",
	}},
	hook.DropAtClose: {needs: hook.Defer.Set(), percents: []int{100}, Description: Description{
		Does:   "A close, or an exit, drops what has not left.",
		Why:    "fi_endpoint(3), fi_close: whatever is outstanding is thrown away, and nobody is told.",
		Advice: "Before a close, read the entry of each send at FI_TRANSMIT_COMPLETE, or wait for the peer's answer.",
	}},
	hook.LatePut: {percents: rareToHeavy, spans: delays, Description: Description{
		Does:   "A put lands late: after its entry, unless that is at delivery, and after later transfers, unless their order was promised.",
		Why:    "fi_cq(3), COMPLETION EVENT SEMANTICS, and fi_endpoint(3), msg_order: only delivery, an ordering bit or a fence says that the target has the bytes.",
		Advice: "Before you tell the target, wait for an entry at FI_DELIVERY_COMPLETE, or ask for FI_ORDER_SAW.",
	}},
	hook.Scribble: {optIn: true, percents: rareToHeavy, Description: Description{
		Does:   "The part of a receive buffer that its message does not fill is overwritten.",
		Why:    "fi_msg(3), fi_recv, and fi_endpoint(3), fi_close: all of a posted buffer is the provider's, and nothing is said of the rest.",
		Advice: "Keep nothing in a posted buffer, and use only the length that its entry gives.",
	}},
	hook.NoProgress: {optIn: true, needs: hook.Defer.Set(), percents: []int{100}, Description: Description{
		Does:   "Under manual progress, what has not left stays until the program's next call.",
		Why:    "fi_domain(3), Progress Models: such a provider need do nothing but inside the program's calls.",
		Advice: "Keep reading the queue while you wait for anything else, or ask for FI_PROGRESS_AUTO.",
	}},
}

// Describe explains a freedom.
func Describe(f hook.Freedom) Description { return catalogue[f].Description }

// Every holds all freedoms.
const Every = hook.Freedoms(1)<<hook.FreedomCount - 1

// Choose returns the freedoms that are named in only, with those that they need, or else the usual ones; less those in without.
func Choose(only, without []string) (hook.Freedoms, error) {
	chosen, errOnly := parse(only)
	unwanted, errWithout := parse(without)
	if err := errors.Join(errOnly, errWithout); err != nil {
		return 0, err
	}
	for f := range Every.All() {
		if len(only) == 0 && !catalogue[f].optIn {
			chosen |= f.Set()
		}
	}
	if chosen = less(withNeeds(chosen), unwanted); chosen == 0 {
		return 0, errors.New("no freedom is left to take")
	}
	return chosen, nil
}

func parse(names []string) (set hook.Freedoms, _ error) {
	for _, name := range names {
		i := slices.Index(Every.Names(), name)
		if i < 0 {
			return 0, fmt.Errorf("no freedom is called %q: want %s", name, strings.Join(Every.Names(), ", "))
		}
		set |= hook.Freedom(i).Set()
	}
	return set, nil
}

func withNeeds(set hook.Freedoms) hook.Freedoms {
	for f := range set.All() {
		set |= catalogue[f].needs
	}
	return set
}

// less takes freedoms out of a set, and with them those that need them.
func less(set, unwanted hook.Freedoms) hook.Freedoms {
	for f := range set.All() {
		if (f.Set()|catalogue[f].needs)&unwanted != 0 {
			set &^= f.Set()
		}
	}
	return set
}

// Habits draws how a seed uses each of the freedoms. A freedom's habit does not depend on which others there are.
func Habits(seed uint64, freedoms hook.Freedoms) (habits [hook.FreedomCount]hook.Habit) {
	for f := range freedoms.All() {
		source := rand.NewPCG(seed, uint64(f))
		pick := func(from []int) int {
			if len(from) == 0 {
				return 0
			}
			return from[source.Uint64()%uint64(len(from))]
		}
		habits[f] = hook.Habit{Percent: pick(catalogue[f].percents), Span: pick(catalogue[f].spans)}
	}
	return habits
}
