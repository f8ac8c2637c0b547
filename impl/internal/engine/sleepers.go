package engine

import (
	"cmp"
	"container/heap"
	"context"
	"slices"
	"time"
)

// sleepers tracks the goroutines in blocking calls. While any is asleep, either
// every peer is parked or another is awake, or napping, to park them.
//
// Only the first of a line is ever woken, and it stays first until it has the lock.
// Whatever it then does, it ends by unlocking, which wakes the next if there is
// still cause. So no wake-up is lost, and none starts a stampede.
type sleepers struct {
	asleep []*line
	awake  int
	// led says which kinds of goal have a call that is spinning or napping. Others of that kind do neither.
	led           [goalKinds]bool
	creditWaiters int

	tickets    uint64
	spare      pool[sleeper]
	spareLines []*line
}

type sleeper struct {
	goal goal
	// A line is in order of need, and then of ticket.
	need, ticket uint64
	line         *line
	place        int
	woken        bool
	wake         chan struct{}
}

// line is a heap of sleepers whose goals differ only in one amount, so that none is reached before the first.
type line struct {
	least    goal
	sleepers []*sleeper
}

// split returns the least goal of g's line, and the amount by which the line is ordered.
func (g goal) split() (least goal, need uint64) {
	switch {
	case g.tx > 0:
		need, g.tx = uint64(g.tx), 1
	case g.rx > 0:
		need, g.rx = uint64(g.rx), 1
	default:
		need, g.threshold = g.threshold, 0
	}
	return g, need
}

func (e *Endpoint) sleep(ctx context.Context, g goal, limit time.Duration) {
	if e.single {
		e.sleepAlone(ctx, limit)
		return
	}
	n := e.spare.get()
	s := &n.value
	if s.wake == nil {
		s.wake = make(chan struct{}, 1)
	}
	least, need := g.split()
	e.tickets++
	s.goal, s.need, s.ticket, s.line, s.woken = g, need, e.tickets, e.lineOf(least), false
	heap.Push(s.line, s)
	e.awake--
	e.unlock()
	defer e.rise(n)
	e.home.Sleep(ctx, s.wake, limit)
}

func (e *Endpoint) lineOf(least goal) (l *line) {
	if i := slices.IndexFunc(e.asleep, func(l *line) bool { return l.least == least }); i >= 0 {
		return e.asleep[i]
	}
	if n := len(e.spareLines); n > 0 {
		l, e.spareLines = e.spareLines[n-1], e.spareLines[:n-1]
	} else {
		l = new(line)
	}
	l.least, e.asleep = least, append(e.asleep, l)
	return l
}

func (e *Endpoint) rise(n *node[sleeper]) {
	e.lock()
	s := &n.value
	if !s.woken {
		e.awake++
	}
	select {
	case <-s.wake:
	default:
	}
	if heap.Remove(s.line, s.place); s.line.Len() == 0 {
		e.asleep = slices.DeleteFunc(e.asleep, func(l *line) bool { return l == s.line })
		e.spareLines = append(e.spareLines, s.line)
	}
	e.spare.put(n)
}

func (e *Endpoint) wakeSleepers() {
	for _, l := range e.asleep {
		if s := l.sleepers[0]; !s.woken && (e.interrupted(s.goal) || e.reached(s.goal)) {
			e.wake(s)
		}
	}
	if e.awake == 0 && len(e.hot) > 0 {
		if i := slices.IndexFunc(e.asleep, func(l *line) bool { return !e.led[l.least.kind] }); i >= 0 {
			e.wake(e.asleep[i].sleepers[0])
		}
	}
}

func (e *Endpoint) wake(s *sleeper) {
	s.woken = true
	s.wake <- struct{}{}
	e.awake++
}

func (l *line) Len() int { return len(l.sleepers) }

func (l *line) Less(i, j int) bool {
	a, b := l.sleepers[i], l.sleepers[j]
	return cmp.Or(cmp.Compare(a.need, b.need), cmp.Compare(a.ticket, b.ticket)) < 0
}

func (l *line) Swap(i, j int) {
	l.sleepers[i], l.sleepers[j] = l.sleepers[j], l.sleepers[i]
	l.sleepers[i].place, l.sleepers[j].place = i, j
}

func (l *line) Push(s any) {
	s.(*sleeper).place = len(l.sleepers)
	l.sleepers = append(l.sleepers, s.(*sleeper))
}

func (l *line) Pop() any {
	s := l.sleepers[len(l.sleepers)-1]
	l.sleepers = l.sleepers[:len(l.sleepers)-1]
	return s
}
