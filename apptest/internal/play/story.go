package play

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/internal/simulator"
	"github.com/ofispec/ofispec/ofi"
)

// Story is what happened in a run. Most are never told, so it is put into words only then.
type Story struct {
	events  []event
	dropped int
	choices []func() string
}

// event is a call, a hidden step, a sleep or a remark.
type event struct {
	call    *call
	post    *simulator.Post
	step    simulator.Step
	slept   time.Duration
	remark  func() string
	hostile bool
	// posts is where they were during a sleep, and repeats how often a call was made again since, in vain.
	posts   []string
	repeats int
}

// mostEvents is how many are told, from the end.
const mostEvents = 80

func (s *Story) add(e event) {
	if len(s.events) == 2*mostEvents {
		s.events, s.dropped = slices.Delete(s.events, 0, mostEvents), s.dropped+mostEvents
	}
	s.events = append(s.events, e)
}

func (s *Story) note(remark func() string) { s.add(event{remark: remark}) }

func (s *Story) chose(words func() string) {
	s.choices = append(s.choices, words)
	s.add(event{remark: words, hostile: true})
}

func (s *Story) took(post *simulator.Post, step simulator.Step) {
	if last := len(s.events) - 1; last >= 0 && s.events[last].post == post && s.events[last].step.Routine && step.Onward {
		s.events = s.events[:last]
	}
	s.add(event{post: post, step: step})
}

// lull returns the events since the last that changed anything.
func (s *Story) lull() []event {
	i := len(s.events)
	for i > 0 && (s.events[i-1].slept > 0 || s.events[i-1].call != nil && s.events[i-1].call.vain) {
		i--
	}
	return s.events[i:]
}

func (s *Story) made(c *call) {
	if c.vain {
		for lull, i := s.lull(), 0; i < len(lull); i++ {
			if earlier := lull[i].call; earlier != nil && earlier.site() == c.site() && ofi.ErrnoOf(earlier.err) == ofi.ErrnoOf(c.err) {
				lull[i].repeats++
				return
			}
		}
	}
	s.add(event{call: c})
	for _, remark := range c.remarks {
		if !c.vain {
			s.note(remark)
		}
	}
}

func (s *Story) slept(d time.Duration, hostile bool, posts func() []string) {
	if d == 0 {
		return
	}
	asleep := func(e event) bool { return e.slept > 0 }
	if !slices.ContainsFunc(s.lull(), asleep) {
		s.add(event{slept: d, hostile: hostile})
		d = 0
	}
	e := &s.lull()[slices.IndexFunc(s.lull(), asleep)]
	if e.slept += d; e.slept >= longSleep && e.posts == nil {
		e.posts = posts()
	}
}

// longSleep is one that looks like a timeout, not like a pause before another try.
const longSleep = 50 * time.Millisecond

// Choices returns the hostile choices in words.
func (s *Story) Choices() (lines []string) {
	for _, words := range s.choices {
		lines = append(lines, words())
	}
	return lines
}

// Lines tells the story. A hostile choice is marked with "!", and what the application cannot see with "~".
func (s *Story) Lines() []string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(who, source, what string) {
		fmt.Fprintf(table, "%s\t%s\t%s\n", who, printable.Text(source), printable.Text(what))
	}
	events := s.events[max(0, len(s.events)-mostEvents):]
	if earlier := s.dropped + len(s.events) - len(events); earlier > 0 {
		row("", "", fmt.Sprintf("(%d earlier lines are left out)", earlier))
	}
	for _, e := range events {
		switch {
		case e.call != nil:
			row(e.call.goroutine.String(), e.call.stack.source(), e.tellCall())
		case e.hostile && e.slept > 0:
			row("", "", fmt.Sprintf("~ the clock goes on by %v", e.slept.Round(time.Microsecond)))
		case e.hostile:
			row("", "", "! "+e.remark())
		case e.remark != nil:
			row("", "", "~ "+e.remark())
		case e.slept > 0:
			row("", "", fmt.Sprintf("~ nothing can move, so the clock goes on by %v", e.slept.Round(time.Microsecond)))
			for _, post := range e.posts {
				row("", "", "~   "+post)
			}
		case e.post != nil:
			row("", "", fmt.Sprintf("~ %v %v", e.post, e.step))
		default:
			row("", "", "~ "+e.step.String())
		}
	}
	table.Flush()
	return strings.FieldsFunc(text.String(), func(r rune) bool { return r == '\n' })
}

func (e event) tellCall() string {
	c := e.call
	text := c.name() + "("
	if c.args != nil {
		text += c.args()
	}
	switch text += ")"; {
	case c.err != nil:
		text += " fails: " + c.err.Error()
	case c.post != nil:
		text += fmt.Sprintf(" is %s #%d", c.post.Kind(), c.post.Number)
	case c.answer != nil:
		text += " gives " + c.answer()
	}
	if e.repeats > 0 {
		text += fmt.Sprintf(", %d times", e.repeats+1)
	}
	return text
}
