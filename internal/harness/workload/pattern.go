package workload

import (
	"math/rand/v2"

	"github.com/ofispec/ofispec/history"
)

// Pattern is a family of histories that are hard to check in one way.
type Pattern struct {
	Name string
	// Small and Full are the sizes to compare. A size counts outstanding posts,
	// except in "threads", "endpoints", and "ring", where it counts rounds.
	Small, Full int

	write func(s *script, size int)
}

// Variant chooses among the histories of one size. The zero value is legal, and has ids.
type Variant struct {
	// NoIDs leaves out the names of the messages.
	NoIDs bool
	// Fault repeats the last receive entry, which is a violation.
	Fault bool
}

// History returns the pattern at a size of 2 or more. It ends with an idle.
func (p Pattern) History(size int, v Variant) *history.History {
	s := &script{Variant: v, rand: rand.New(rand.NewPCG(1, 0))}
	p.write(s, size)
	if v.Fault {
		s.repeatLastReceipt()
	}
	s.call(history.Call{Op: history.Idle})
	if v.NoIDs {
		DropIDs(&s.History)
	}
	return &s.History
}

// DropIDs takes out the names of the messages, as if the recorder could not tell them apart.
func DropIDs(h *history.History) {
	for i := range h.Calls {
		c := &h.Calls[i]
		c.Msg = 0
		for k := range c.Entries {
			c.Entries[k].Msg = 0
		}
	}
}

// Patterns returns them all.
func Patterns() []Pattern {
	deep := func(name string, write func(*script, int)) Pattern { return Pattern{name, 10_000, 100_000, write} }
	all := []Pattern{
		deep("posted", posted),
		deep("unexpected", unexpected),
		deep("cancel", cancelAll),
		{"threads", 25, 256, threads},
		{"ring", 100, 1000, ring},
		deep("delivery", delivery),
		deep("delivery-unexpected", deliveryUnexpected),
		deep("wildcards", wildcards),
		deep("slices-one", slicing{}.write),
		deep("slices-one-reversed", slicing{reversed: true}.write),
		deep("slices-many", slicing{perBuffer: 4}.write),
		deep("slices-many-reversed", slicing{perBuffer: 4, reversed: true}.write),
		{"endpoints", 4, 4096, endpoints},
	}
	for _, t := range []tagging{{"", 0, true}, {"-masked", syncBit, true}, {"-ctx0", 0, false}, {"-masked-ctx0", syncBit, false}} {
		all = append(all,
			deep("tags-posted"+t.suffix, t.posted),
			deep("tags-unexpected"+t.suffix, t.unexpected),
			deep("tags-read"+t.suffix, t.read))
	}
	return all
}
