package contract

import (
	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

func (j *judge) maySend() {
	a, e := j.a, j.e
	if why := j.forbiddenSend(); why != "" {
		rule := CallResult
		if e.finished {
			rule = EndOfStream
		}
		j.breaks(rule, "%v accepted %s. It had to give invalid.", e, why)
		j.void = e.target(a) == calls.Nobody
	}
	if j.lacks(a) {
		j.breaks(CallResult, "%v accepted %s at level commit. It had to give unsupported.", e, article(a.Op))
	}
	j.mayPost()
}

func (j *judge) mayPost() {
	a, e := j.a, j.e
	if e.shut && j.ExactRefusals {
		j.postAfterShutdown()
	}
	if j.namesAbsentPeer(a) {
		j.breaks(AddressInUse, "%v posted with the address of %v, which is not in %v. It had to be inserted first.", e, a.Peer, e.vector())
	}
	if a.Is(calls.Reserved) {
		j.mayUseReservation()
	}
	if !j.UniqueContexts || a.Context == 0 || a.Is(calls.Quiet) || e.leaky {
		return
	}
	holds := func(p *Post) bool { return !p.Is(quiet|Forgiven) && p.Status != released }
	holder := j.first(j.ReceivesWith(e.Name, a.Context), holds)
	if holder == 0 {
		holder = j.first(j.SendsWith(e.Name, a.Context), holds)
	}
	if holder != 0 {
		j.breaks(ContextInUse, "%v posted with context %d while %v still held it. It had to read that post's final entry first.",
			e, a.Context, j.Post(holder))
	}
}

// newPost makes the action the latest post with its context.
func (j *judge) newPost(at calls.Name) *Post {
	a := j.a
	for _, kind := range [...]uint64{sendContextList, recvContextList} {
		// All before the last are shadowed already.
		if h := j.lists.Last(key(kind, a.Endpoint, 0, uint64(a.Context))); h != 0 && !j.Post(h).Call.Is(calls.Inject) {
			j.set(h, shadowed)
		}
	}
	j.reuseBuffer(Seen)
	j.serial++
	j.made = j.posts.Add(Post{Call: a, At: at, serial: j.serial})
	return j.Post(j.made)
}

func (j *judge) send() {
	a, to := j.a, j.e.target(j.a)
	j.include(to)
	m := j.newPost(to)
	if m.flags = Outstanding; a.Is(calls.Inject) {
		m.Stage = Copied
	}
	if a.Is(calls.Quiet) {
		m.flags |= quiet
	}
	m.lists = j.lists.Join(key(inboxList, to, 0, 0), j.made, m.lists)
	m.lists = j.lists.Join(key(outboxList, a.Endpoint, 0, 0), j.made, m.lists)
	if !a.Is(calls.Quiet) || !a.Is(calls.Inject) {
		m.lists = j.lists.Join(key(sendContextList, a.Endpoint, 0, uint64(a.Context)), j.made, m.lists)
	}
	if a.Level == ofi.LevelCommit && a.Op == calls.Send {
		m.lists = j.lists.Join(key(idList, to, 0, uint64(a.Msg)), j.made, m.lists)
	}
	if m.OneSided() {
		m.flags |= direct
	}
	if j.Harms(a.Endpoint, to) {
		m.flags |= Harmed
	}
	switch target := j.Endpoint(to); {
	case target.Gone():
		m.flags |= Lost
	case !m.OneSided():
		j.listWaiting(j.made)
	case target.Live():
		j.aim(j.made)
	}
	j.address()
	j.expect(j.made)
	e := j.editEndpoint(a.Endpoint)
	e.unsettled = j.DrainingClose
	if e.sends++; !a.Is(calls.Quiet) {
		e.awaited++
	}
	e.tx.spend()
}

func (j *judge) recv() {
	a := j.a
	j.learnMask(a)
	r := j.newPost(a.Endpoint)
	if a.Is(calls.Persistent) {
		r.flags = durable
	}
	r.lists = j.lists.Join(key(receiveList, a.Endpoint, 0, 0), j.made, r.lists)
	r.lists = j.lists.Join(key(recvContextList, a.Endpoint, 0, uint64(a.Context)), j.made, r.lists)
	j.listAccepting(j.made)
	if j.address(); a.Is(calls.Reserved) {
		j.takeReserved()
	}
	e := j.editEndpoint(a.Endpoint)
	e.receives++
	e.rx.spend()
}

// lent returns the posts whose buffer a touch finds still in the provider's hands.
func (j *judge) lent() (posts []Handle) {
	for h := range j.ReceivesWith(j.e.Name, j.a.Context) {
		if r := j.Post(h); !r.Is(shadowed|Forgiven) && !j.e.Gone() && r.Status != released {
			posts = append(posts, h)
		}
	}
	for h := range j.SendsWith(j.e.Name, j.a.Context) {
		if j.Post(h).Lends() {
			posts = append(posts, h)
		}
	}
	return posts
}

func (j *judge) mayTouch() {
	for _, h := range j.lent() {
		j.breaks(OwnedBuffer, "%v wrote or freed the buffer of %v before reading its final entry. Until then it is the provider's.",
			j.e, j.Post(h))
	}
}

func (j *judge) touch() {
	for _, h := range j.lent() {
		j.set(h, tainted)
	}
	for h := range j.ReceivesWith(j.e.Name, j.a.Context) {
		if j.Post(h).Is(durable) {
			j.posts.Edit(h).flags &^= durable
		}
	}
	j.reuseBuffer(Posted)
}

// mayMiss reports whether a cancel can leave every post alone.
func (s *State) mayMiss(a *calls.Action) bool {
	return a.Context == 0 || s.Endpoint(a.Endpoint).leaky ||
		s.lists.First(key(recvContextList, a.Endpoint, 0, uint64(a.Context))) == 0 &&
			s.first(s.SendsWith(a.Endpoint, a.Context), (*Post).AwaitsEntry) == 0
}

func (j *judge) mayCancel() {
	hit := j.Post(max(j.Message, j.Receive))
	if j.void = hit.Call == nil; j.void && j.mayMiss(j.a) {
		return
	}
	if j.void || hit.From() != j.e.Name || hit.Call.Context != j.a.Context || j.Message != 0 && !hit.AwaitsEntry() {
		j.rejects(Cancel, "%v's cancel had to hit an outstanding post with context %d.", j.e, j.a.Context)
	}
}

func (j *judge) cancel() {
	if j.Receive != 0 {
		if j.set(j.Receive, Canceled); j.PromptCancel && j.Post(j.Receive).Status == Accepting {
			j.stop(j.Receive, Withdrawn)
		}
		return
	}
	m := j.posts.Edit(j.Message)
	if m.flags |= Canceled; !j.Endpoint(m.At).Gone() {
		m.flags |= losable
	}
	j.editLink(m.From(), m.At).canceled = true
}

func (j *judge) mayCommit() {
	if seen, _ := j.hasSeen(j.e.Name, j.a.Msg); !seen {
		j.breaks(CallResult, "%v committed message %d, whose entry it had not read. The call had to give invalid.", j.e, j.a.Msg)
	}
}

func (j *judge) commit() {
	for h := range j.lists.All(key(idList, j.e.Name, 0, uint64(j.a.Msg))) {
		if j.Post(h).Stage == Seen {
			j.posts.Edit(h).Stage = Committed
		}
	}
}
