package simulator

// Question asks a driver for a number below Options. Zero is the friendly answer.
type Question struct {
	Topic   Topic
	Options int
	// Fair is how many of the options, from the first, do not put off again what has just been put off.
	// A driver that keeps to those cannot starve the application.
	Fair int
	// It is about the endpoint with this number and name, and about a post of that if there is one.
	Number int
	Name   string
	Post   *Post
}

// Subject names what the question is about.
func (q Question) Subject() string {
	if q.Post != nil {
		return q.Post.String()
	}
	return q.Name
}

func (e *endpoint) question(topic Topic, options int) Question {
	return Question{Topic: topic, Options: options, Fair: options, Number: e.number, Name: string(e.addr())}
}

func (p *post) question(topic Topic, options int) Question { return p.shown.Question(topic, options) }

// ask passes on a question that is worth asking. While the steps are only being listed, their details are not.
func (p *Provider) ask(q Question) int {
	if q.Options < 2 || p.listing {
		return 0
	}
	return p.driver.Choose(q)
}

// chance is for what only a seeded provider does.
func (p *Provider) chance(o odds) bool { return !p.steered() && p.random.Float64() < float64(o) }

// anyBelow is for a number that a driver has no say in.
func (p *Provider) anyBelow(n int) int {
	if p.steered() {
		return 0
	}
	return p.random.IntN(n)
}

func (e *endpoint) pick(topic Topic, options int) int {
	if e.steered() {
		return e.ask(e.question(topic, options))
	}
	return e.random.IntN(options)
}

func (p *post) pick(topic Topic, options int) int {
	if p.owner.steered() {
		return p.owner.ask(p.question(topic, options))
	}
	return p.owner.random.IntN(options)
}

// upTo picks a size. A driver has the choice of none, one and the most.
func (e *endpoint) upTo(topic Topic, most int) int {
	if e.steered() {
		return [...]int{0, 1, most}[e.pick(topic, min(most+1, 3))]
	}
	return e.random.IntN(most + 1)
}

// takes reports whether the provider takes a freedom this time.
func (e *endpoint) takes(topic Topic, o odds) bool { return e.takesIf(true, topic, o) }

// takesIf is takes, but a driver is asked only if it matters.
func (e *endpoint) takesIf(matters bool, topic Topic, o odds) bool {
	return e.chance(o) || e.steered() && matters && e.pick(topic, 2) == 1
}

// whim is takes for a freedom that the application answers by trying again.
func (e *endpoint) whim(topic Topic, o odds) bool {
	if !e.steered() {
		return e.chance(o)
	}
	q := e.question(topic, 2)
	q.Fair = 2 - int(e.whims>>topic&1)
	answer := e.ask(q)
	e.whims = e.whims&^(1<<topic) | uint64(answer)<<topic
	return answer == 1
}

// holdsBack reports whether an answer leaves out the next thing that it has.
func (e *endpoint) holdsBack(topic Topic, has func() bool) bool {
	switch {
	case !e.steered():
		return !e.chance(e.habits.report)
	case topic == ShortRead:
		return e.takesIf(has(), topic, 0)
	}
	return has() && e.whim(topic, 0)
}

// fate is a choice that stands once it is made. A seed makes it in advance, and a driver when it first matters.
type fate uint8

const (
	open fate = iota
	no
	yes
)

func fateOf(taken bool) fate {
	if taken {
		return yes
	}
	return no
}

func openIf(allowed bool) fate {
	if allowed {
		return open
	}
	return no
}

func (p *Provider) fateIf(allowed bool, o odds) fate {
	if p.steered() {
		return openIf(allowed)
	}
	return fateOf(allowed && p.chance(o))
}

func (e *endpoint) fated(f *fate, topic Topic) bool {
	if *f == open {
		*f = fateOf(e.driver.Choose(e.question(topic, 2)) == 1)
	}
	return *f == yes
}

func (p *post) fated(f *fate, topic Topic) bool {
	if *f == open {
		*f = fateOf(p.owner.driver.Choose(p.question(topic, 2)) == 1)
	}
	return *f == yes
}
