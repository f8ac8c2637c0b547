package proof

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ofispec/ofispec/impl/internal/interleave"
	"github.com/ofispec/ofispec/impl/internal/shm"
)

// world is one run of a scenario.
type world struct {
	scenario  *scenario
	search    *interleave.Search
	processes []*process
	segments  []*segment
	memory    *arena
	regions   []*region
	// swapped is the withdrawn page whose old bytes a peer is using, if any.
	swapped *oldPage

	phase phase
	// moments counts the calls outside the scheduled phase, which come one after another.
	moments int
	// meanwhile, if set, runs once when a call sleeps outside the scheduled phase.
	meanwhile func()
	// remap, if set, may give a new segment other memory.
	remap   func(*segment)
	failure *failure
}

type phase uint8

const (
	before phase = iota
	scheduled
	after
)

// failure is something wrong with a run.
type failure struct {
	// kind is a rule's name, or one of the constants below.
	kind, detail string
}

const (
	hang       = "hang"
	dataRace   = "data race"
	wildAccess = "wild access"
)

func (w *world) fail(kind, format string, args ...any) {
	if w.failure == nil {
		w.failure = &failure{kind, fmt.Sprintf(format, args...)}
	}
}

type segmentKind string

const (
	knockSegment  segmentKind = "knock"
	linkSegment   segmentKind = "link"
	regionSegment segmentKind = "region"
	tableSegment  segmentKind = "table"
	heapSegment   segmentKind = "heap"
	storeSegment  segmentKind = "store"
)

// segment is a mapped file.
type segment struct {
	object          int
	kind            segmentKind
	owner, receiver *process
	mem             []byte
	withdrawn       []*oldPage
	mayFault        bool
}

// oldPage is what peers have in place of a page that its owner has withdrawn. All
// use the same addresses here, so it is swapped in for the length of each access.
type oldPage struct {
	shm.Span
	current, old []byte
}

func (w *world) swap(page *oldPage) {
	for _, page := range []*oldPage{w.swapped, page} {
		if page != nil {
			for i := range page.old {
				page.current[i], page.old[i] = page.old[i], page.current[i]
			}
		}
	}
	w.swapped = page
}

func (s *segment) whole(name string) interleave.Access {
	return interleave.Access{Name: name, Object: s.object, To: len(s.mem), Write: true}
}

func (s *segment) Withdraw(page shm.Span) error {
	page.Len = min(page.Len, len(s.mem)-page.Offset)
	s.owner.step(interleave.Access{Name: "withdraw", Object: s.object, From: page.Offset, To: page.End(), Write: true})
	current := s.mem[page.Offset:page.End()]
	s.withdrawn = append(s.withdrawn, &oldPage{page, current, slices.Clone(current)})
	return nil
}

// file returns what the segment's file holds, which has none of its owner's private pages.
func (s *segment) file() []byte {
	if len(s.withdrawn) == 0 {
		return s.mem
	}
	file := slices.Clone(s.mem)
	for _, page := range s.withdrawn {
		copy(file[page.Offset:], page.old)
	}
	return file
}

// Free empties the file, as the real one does. Only a table is ever freed.
func (s *segment) Free() {
	if s.owner.step(s.whole("free")); !s.mayFault {
		clear(s.mem)
	}
}

func (s *segment) Bytes() []byte { return s.mem }
func (*segment) Unmap()          {}
func (*segment) Abandon()        {}
func (*segment) Lend() error     { return nil }

func (s *segment) MapJournal(span shm.Span) ([]byte, error) {
	return s.mem[span.Offset:span.End()], nil
}

func (p *process) allocate(kind segmentKind, size int) *segment {
	p.allocated++
	s := &segment{object: p.allocated*interleave.MaxThreads + p.index, kind: kind, owner: p, mem: p.world.memory.take(size)}
	if p.world.segments = append(p.world.segments, s); p.world.remap != nil {
		p.world.remap(s)
	}
	return s
}

// arena is memory that runs use in turn.
type arena struct {
	bytes [512 << 10]byte
	used  int
}

func (a *arena) take(size int) []byte {
	mem := a.bytes[a.used:][:size:size]
	a.used += (size + 127) &^ 63 // with a gap, so that an overrun lies in no segment
	clear(mem)
	return mem
}

var accessNames = [...]string{shm.OpLoad: "load", shm.OpStore: "store", shm.OpRead: "read", shm.OpWrite: "write"}

// access is the [shm.Hook]: it turns each access to shared memory into a step.
func (w *world) access(op shm.Op, at unsafe.Pointer, size int) {
	if size == 0 {
		return
	}
	for _, s := range w.segments {
		offset, within := shm.Offset(s.mem, uintptr(at))
		if !within || offset+size > len(s.mem) {
			continue
		}
		if w.phase == scheduled {
			p := w.processes[w.search.Thread()]
			p.step(interleave.Access{
				Name: accessNames[op], Object: s.object, From: offset, To: offset + size,
				Write: op == shm.OpStore || op == shm.OpWrite,
				// A copy from a region is allowed to race with a close, and is then thrown away.
				Plain: (op == shm.OpRead || op == shm.OpWrite) && s.kind != regionSegment,
			})
			if op == shm.OpStore && s.kind == linkSegment && s.owner == p {
				p.wroteTo = s.receiver
			}
			for _, page := range s.withdrawn {
				if s.owner != p && page.Offset <= offset && offset < page.End() {
					w.swap(page)
				}
			}
		}
		return
	}
	w.fail(wildAccess, "a %s of %d bytes lies in no segment", accessNames[op], size)
}

// maxSteps is far more than any scenario needs, so a thread that gets there is spinning.
const maxSteps = 2000

// step waits for the process's turn to make an access, unless it is killed first.
//
// A kill just before a read leaves what a kill just after it would, and a
// history that says no more. So it is enough to try kills before writes and
// sleeps, and at the end.
func (p *process) step(a interleave.Access) {
	if p.world.phase != scheduled {
		return
	}
	if p.world.swap(nil); a.Write {
		p.mayDie()
	}
	s := p.world.search
	s.Step(a)
	p.stepped()
	if s.Now() > maxSteps {
		p.world.fail(hang, "%s spins in %v", p.label, p.call.Op)
		s.Exit()
	}
}

// await sleeps until a flag is up. It reports false if nothing would ever raise it.
func (p *process) await(f *interleave.Flag) bool {
	w := p.world
	if w.phase != scheduled {
		if meanwhile := w.meanwhile; meanwhile != nil {
			w.meanwhile = nil
			meanwhile()
		}
		return f.Raised()
	}
	w.swap(nil)
	p.mayDie()
	defer p.stepped()
	return w.search.Await(f)
}

func (p *process) mayDie() {
	if p.mortal && p.world.search.Choose(2) == 1 {
		p.die()
	}
}

func (p *process) die() {
	s := p.world.search
	p.mortal, p.killed = false, true
	p.world.swap(nil)
	began := -1
	if p.home.vouching {
		table := p.home.regions[shm.TableBuffer]
		s.Step(interleave.Access{Name: "begin to die", Object: table.object, To: 8, Write: true})
		began = s.Now()
		clear(table.mem[:8])
	}
	if s.Step(leaving("be killed")); began < 0 {
		began = s.Now()
	}
	p.recordCrash(began)
	p.home.leave()
	s.Raise(&p.finished)
	s.Exit()
}
