package translate

import (
	"cmp"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// The world is what the survey has learned of a job.
type world struct {
	Summary
	omitted   map[Omission]int
	processes []*process
	endpoints []*endpoint
	// unsure holds the kinds of message whose source may have changed after the post. Their digests prove nothing.
	unsure map[parcel]bool
	// mixedHashes says that the processes were not all told to hash alike.
	mixedHashes bool
	// deaf is a reason that holds for every endpoint.
	deaf reason
	// notices says that some remote write carries CQ data, and so gives its target an entry.
	notices bool
	// oneSided says that the job has regions, counters or one-sided transfers. Without any, an open says nothing of them.
	oneSided bool
	// blurred is why a transfer that is left out may have gone to any endpoint.
	blurred reason
	// noIdle is why the history cannot claim that all was read.
	noIdle  reason
	symbols hook.Symbols

	stop  func() error
	ticks int
}

// proceed returns an error if the work is to stop.
func (w *world) proceed() error {
	if w.ticks++; w.ticks%1024 != 1 {
		return nil
	}
	return w.stop()
}

// A parcel is what a receiver knows of a message without reading it.
type parcel struct {
	to     *endpoint
	length uint64
}

type process struct {
	*Log
	// retrying says that it ended inside a peek, or a post that followed a refusal.
	retrying bool
	// badSource says that it ended inside a send whose buffer could not be read.
	badSource bool

	name      string
	clock     *clock
	endpoints []*endpoint
	handles   map[hook.Object]handle
	queues    map[hook.Object]*queue
	vectors   map[hook.Object]*vector
	domains   map[hook.Object]*domain
	counters  map[hook.Object]*counter

	// written holds the regions that something writes which the history does not show, whatever the user says.
	written map[hook.Object]bool
	// spoiled holds the puts and atomics whose source changed before their entry, by post.
	spoiled map[uint64]bool
	// results holds where the fetches that have not been seen to end put their results, and true where two did so at once.
	results map[uint64]bool
	// partial says that some of its transfers, or their entries, may be left out.
	partial bool

	// threads holds when each thread's last call ended.
	threads               map[int]int64
	first, last, lastMove int64
	lastControl           int64 // the end of its last call that was no post and no poll
	// lateness is the furthest that a record lies behind an earlier one in the log.
	lateness int64
	// lent holds the sends that no entry shows to have kept their bytes.
	lent map[loan]bool
	// inside holds the calls that never returned. It hung in fatal, or died there of the fault.
	inside []*hook.Call
	fatal  *hook.Call
	fault  string
}

// A loan is a parcel whose target is not resolved yet.
type loan struct {
	from   *endpoint
	addr   hook.Addr
	length uint64
}

// A handle says for which endpoint an object sends, and for which it receives. A context does only one.
type handle struct{ tx, rx *endpoint }

func (h handle) endpoint() *endpoint { return cmp.Or(h.tx, h.rx) }

// An endpoint is one of the history's. A scalable endpoint gives one for each receive context.
// The first of those makes all its sends, since a receiver cannot tell its transmit contexts apart.
type endpoint struct {
	name    ofi.Addr
	process *process
	open    *hook.Open
	// contexts holds the endpoints that share its address, by the index of their receive context.
	contexts map[int]*endpoint

	tx           []*queue
	rx, events   *queue
	vector       *vector
	domain       *domain
	counters     [len(countFlags)]*counter
	rxSelective  bool
	transmitters int
	txOrder      hook.Order
	rxOrder      hook.Order
	directed     bool
	minimum      minimum
	postsMulti   bool

	address, peerAddress string
	peer                 *endpoint
	accept, close        *hook.Call
	closing, firstSend   int64

	routes map[hook.Addr]traffic
	// initiates and serves say that the history has one-sided transfers from it, and to it.
	initiates, serves bool

	// deaf is why neither its receives nor the sends to it are judged.
	deaf reason
	// aliased says that two of its receives had one buffer at once, which may then hold the bytes of either.
	aliased bool
	more    batch
	shut    bool
}

func (e *endpoint) connected() bool { return e.open.Type == hook.EndpointMsg }

func (e *endpoint) unreliable() bool {
	return e.open.Type == hook.EndpointDgram || !e.open.ResourceManagement
}

func (e *endpoint) deafen(why reason) { e.deaf = cmp.Or(e.deaf, why) }

// format returns what its receive entries hold.
func (e *endpoint) format() hook.CQFormat {
	if e.rx == nil {
		return hook.FormatContext
	}
	return e.rx.format
}

// blind reports whether its receive entries can come without a digest of their message.
func (e *endpoint) blind() bool { return e.format() == hook.FormatContext || e.rx.untied || e.aliased }

// dataMask returns the bits of CQ data that it carries.
func (e *endpoint) dataMask() uint64 { return 1<<(8*e.dataSize()) - 1 }

func (e *endpoint) dataSize() uint64 { return min(e.open.CQDataSize, calls.MaxDataSize) }

// A queue is a completion queue or an event queue.
type queue struct {
	name   string
	format hook.CQFormat // 0 for events
	// joined is the queue under whose name it goes, since an endpoint of the history has only one for its sends.
	joined             *queue
	senders, receivers []*endpoint
	// untied says that the hook could not tie some receive entry to its post.
	untied bool
	// deaf says that some of its receivers are.
	deaf bool
	// noNotices is why the history has none for it, and so no data on the puts to its receivers.
	noNotices reason
	lastPoll  int64
	// owed counts the posts in the history that await an entry here.
	owed int
}

// bound reports whether a queue, which may be nil, gets the entries of some endpoint.
func (q *queue) bound() bool { return q != nil && len(q.senders)+len(q.receivers) > 0 }

func (q *queue) root() *queue {
	for q.joined != nil {
		q = q.joined
	}
	return q
}
