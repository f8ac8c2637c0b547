package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// survey is the first pass over the logs.
func survey(r *Recording, stop func() error) (*world, error) {
	w := &world{stop: stop, omitted: map[Omission]int{}, unsure: map[parcel]bool{}}
	w.Processes, w.NotJudged, w.Gaps = len(r.Logs), []Omission{}, append([]string{}, r.Missing...)
	for i := range r.Logs {
		w.processes = append(w.processes, &process{
			Log: &r.Logs[i], handles: map[hook.Object]handle{}, queues: map[hook.Object]*queue{}, vectors: map[hook.Object]*vector{},
			threads: map[int]int64{}, lent: map[loan]bool{}, first: r.Logs[i].Started,
			domains: map[hook.Object]*domain{}, counters: map[hook.Object]*counter{},
			written: map[hook.Object]bool{}, spoiled: map[uint64]bool{}, results: map[uint64]bool{},
		})
	}
	slices.SortStableFunc(w.processes, func(a, b *process) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.PID, b.PID)) })
	w.nameProcesses()
	for _, p := range w.processes {
		s := surveyor{
			world: w, process: p,
			sends: map[uint64]*hook.Post{}, early: map[uint64]hook.Digest{}, questions: map[uint64]*endpoint{},
			receives: map[uint64]*hook.Post{}, buffers: map[uint64]bool{}, filled: map[uint64]uint64{},
			transfers: map[uint64]*hook.Post{}, exposed: map[hook.Object]*hook.Region{}, sharedSenders: map[hook.Object]*hook.Open{},
		}
		if err := s.read(); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Name, err)
		}
		w.endpoints, w.mixedHashes = append(w.endpoints, p.endpoints...), w.mixedHashes || p.Payloads != r.Logs[0].Payloads
	}
	w.ByMPI = len(w.endpoints) > 0 && !slices.ContainsFunc(w.endpoints, func(e *endpoint) bool { return !e.open.Stack.InMPI() })
	w.nameProvider()
	w.findMissingRanks()
	w.resolve()
	w.decideScope()
	w.decideOneSided()
	w.blame(r.Fault)
	return w, nil
}

// A surveyor reads one log.
type surveyor struct {
	world *world
	*process
	// sends, receives and the other transfers await their entries, and early holds the entries that were logged before their posts. All go by post.
	sends, receives, transfers map[uint64]*hook.Post
	early                      map[uint64]hook.Digest
	// questions holds the contexts of the peeks and discards that await an answer.
	questions map[uint64]*endpoint
	// buffers holds where the outstanding receives begin.
	buffers map[uint64]bool
	// filled holds how far the slices of each multi-receive buffer reach, by post.
	filled  map[uint64]uint64
	latest  int64
	refused bool // the latest post was

	completionQueues int
	sharedReceivers  []hook.Object
	sharedSenders    map[hook.Object]*hook.Open
	// exposed holds the open regions that have remote rights.
	exposed map[hook.Object]*hook.Region
}

func (s *surveyor) read() error {
	for record, err := range s.Records {
		if err := cmp.Or(err, s.world.proceed()); err != nil {
			return err
		}
		c := record.Base()
		if c.Start <= 0 || max(c.Start, c.End) > calls.MaxTime || c.Returned() && c.End < c.Start {
			return fmt.Errorf("the log is damaged: %v runs from %d to %d", c.Function, c.Start, c.End)
		}
		if q := s.queues[c.Object]; q != nil && isRead(c.Function) && (s.Waiting == 0 || c.Start <= s.Waiting) {
			q.notePoll(c)
		}
		if !s.keeps(c) {
			continue
		}
		s.first, s.last = min(s.first, c.Start), max(s.last, c.Start, c.End)
		if c.Returned() {
			s.threads[c.Thread] = c.End
		} else {
			s.inside = append(s.inside, c)
		}
		if _, posts := record.(*hook.Post); !posts && !c.Function.Polls() {
			s.lastControl = max(s.lastControl, c.End)
		}
		if c.Start == s.Stuck {
			s.fatal = c
		}
		if streams(record) {
			s.latest = max(s.latest, place(record))
			s.lateness = max(s.lateness, s.latest-place(record))
		}
		s.note(record)
	}
	for _, post := range s.sends {
		s.compare(post, hook.Digest{})
	}
	return nil
}

// keeps reports whether a call is part of the run. Of a job that hung, the polls in flight are not, nor is its being stopped.
func (p *process) keeps(c *hook.Call) bool {
	return p.Waiting == 0 || c.Returned() && c.End <= p.Waiting || c.Start == p.Stuck
}

func (s *surveyor) note(record hook.Record) {
	switch r := record.(type) {
	case *hook.Open:
		s.open(r)
	case *hook.Bind:
		s.bind(r)
	case *hook.Option:
		s.option(r)
	case *hook.Address:
		s.address(r)
	case *hook.Post:
		s.post(r)
	case *hook.Read:
		s.entries(r)
	case *hook.Touch:
		if send := s.sends[r.Post]; send != nil {
			s.compare(send, hook.Digest{})
		} else {
			s.spoiled[r.Post] = true
		}
	case *hook.Region:
		s.register(r)
	case *hook.Count:
		s.count(r)
	case *hook.Call:
		s.call(r)
	}
}

func (s *surveyor) call(c *hook.Call) {
	h := s.handles[c.Object]
	switch c.Function {
	case hook.FiAccept:
		if h.rx != nil && c.Err() == 0 {
			h.rx.accept = c
		}
	case hook.FiClose:
		if c.Err() == 0 {
			s.closeHandle(c, h)
			s.deregister(c.Object)
		}
	case hook.FiQueueWork:
		s.world.deaf = unseenSends
		fallthrough
	case hook.FiJoin:
		s.world.omit(c.Function.String(), uncovered)
	case hook.FiMRReg, hook.FiMRRegv, hook.FiMRRegAttr:
		if c.Err() == 0 {
			s.domains[c.Object].hide(unlogged)
		}
	case hook.FiCntrAdd, hook.FiCntrAddErr, hook.FiCntrSet, hook.FiCntrSetErr:
		s.counters[c.Object].drop(unlogged)
	}
}

func (s *surveyor) post(p *hook.Post) {
	if p.Returned() {
		s.refused = p.Err() == hook.EAgain
	} else {
		s.retrying = s.refused || p.Flags.Has(hook.FlagPeek)
		s.badSource = p.Digest.State == hook.Unmapped
	}
	if p.Err() == hook.EAgain && p.Function.Puts() && p.Transfer == nil {
		s.world.blurred = unlogged // a refused put may leave bytes
	}
	if p.Err() != 0 {
		return
	}
	if !p.Flags.Has(hook.FlagPeek) {
		s.lastMove = max(s.lastMove, p.End)
	}
	switch h := s.handles[p.Object]; {
	case p.Function.Receives():
		s.fill(p)
		s.receive(p, h.rx)
	case p.Function.Sends():
		s.world.Transfers++
		s.send(p, h.tx)
	default:
		s.world.Transfers++
		s.transfer(p, h.tx)
	}
}

func (s *surveyor) receive(p *hook.Post, e *endpoint) {
	switch {
	case e == nil:
	case isQuestion(p):
		s.questions[p.Context] = e
		e.dropCounters(countedPeeks, ofi.CountRecv)
	case !p.Flags.Has(hook.FlagCompletion):
		e.deafen(quietReceives)
	case isMulti(p):
		e.postsMulti = true
	}
	if _, ended := s.early[p.ID]; ended || e == nil {
		delete(s.early, p.ID)
	} else if s.receives[p.ID] = p; p.Len > 0 && !isQuestion(p) {
		e.aliased, s.buffers[p.Buffer] = e.aliased || s.buffers[p.Buffer], true
	}
	if e != nil && e.filtersBy(p) && !e.vector.knows(p.Addr) {
		e.deafen(unrecorded)
	}
}

func (s *surveyor) send(p *hook.Post, e *endpoint) {
	if e == nil || p.Flags.Has(hook.FlagTrigger|hook.FlagMulticast) || !e.connected() && !e.vector.knows(p.Addr) {
		s.world.deaf = unseenSends
		return
	}
	e.firstSend = min(cmp.Or(e.firstSend, p.Start), p.Start)
	e.routes[p.Addr] |= sends
	again, ended := s.early[p.ID]
	delete(s.early, p.ID)
	if ended || !p.Flags.Has(hook.FlagCompletion) {
		s.compare(p, again)
	} else {
		s.sends[p.ID] = p
	}
}

func (s *surveyor) entries(r *hook.Read) {
	for i := range r.Entries {
		e := &r.Entries[i]
		if e.Err != hook.ENoMsg {
			s.lastMove = max(s.lastMove, r.End)
		}
		s.noteRoom(e)
		switch send, receive := s.sends[e.Post], s.receives[e.Post]; {
		case send != nil:
			delete(s.sends, e.Post)
			s.compare(send, e.Digest)
			continue
		case s.transfers[e.Post] != nil:
			s.endTransfer(s.transfers[e.Post], e.Digest)
			delete(s.transfers, e.Post)
			continue
		case receive == nil && e.Post != 0:
			s.early[e.Post] = e.Digest
		case receive != nil && ends(e, receive):
			delete(s.receives, e.Post)
			delete(s.buffers, receive.Buffer)
		}
		if !e.Flags.Has(hook.FlagSend | oneSided) {
			s.receiveEntry(e, s.queues[r.Object])
		}
	}
}

func (s *surveyor) receiveEntry(e *hook.Entry, q *queue) {
	asker := s.questions[e.Context]
	delete(s.questions, e.Context)
	s.world.Received = s.world.Received || e.Err == 0 && e.Len > 0
	if e.Post != 0 || q == nil {
		return
	}
	if q.untied = true; asker != nil {
		asker.deafen(mixedPeeks)
	}
}

// compare holds a send against the digest of its source at its entry, which is absent if there was none.
func (s *surveyor) compare(send *hook.Post, again hook.Digest) {
	if send.Digest.State != hook.Taken || lends(send) && again != send.Digest {
		s.lent[loan{s.handles[send.Object].tx, send.Addr, send.Len}] = true
	}
}

func (w *world) nameProvider() {
	var names, versions []string
	for _, e := range w.endpoints {
		names, versions = append(names, e.open.Provider), append(versions, e.open.FabricVersion.String())
	}
	list := func(items []string) string {
		slices.Sort(items)
		return strings.Join(slices.Compact(items), ", ")
	}
	w.Provider, w.Version = list(names), list(versions)
}
