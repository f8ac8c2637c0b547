package translate

import (
	"cmp"
	"fmt"
	"slices"
)

// A Summary is what the history alone does not tell of a recording.
type Summary struct {
	// Provider is the provider's name, and Version that of libfabric. Several are joined by commas.
	Provider  string `json:"provider"`
	Version   string `json:"version"`
	Processes int    `json:"processes"`
	// Jobs is how many processes have the commonest rank, since a script may start several jobs.
	Jobs   int `json:"jobs"`
	Clocks int `json:"clocks"`
	// Guesses counts the times that either of two clocks could have gone first. A wrong one can look like a fault in matching.
	Guesses int `json:"guesses"`
	// Transfers counts the sends and one-sided posts that were accepted. Messages and OneSided are those of each sort in the history.
	Transfers int        `json:"transfers"`
	Messages  int        `json:"messages"`
	OneSided  int        `json:"one_sided"`
	NotJudged []Omission `json:"not_judged"`
	// Gaps say how the recording is incomplete. With any, it cannot be called ok.
	Gaps []string `json:"gaps"`

	// Received says that some entry showed a message, whether or not its sender is on record.
	Received bool `json:"-"`
	// ByMPI says that an MPI library opened every endpoint, and so the calls are not the program's own.
	ByMPI bool `json:"-"`
	// Killed names the processes that ended without exiting, and with an endpoint open.
	Killed []string `json:"-"`
	// Unclosed names those that exited with an endpoint open.
	Unclosed []string `json:"-"`
	// InFlight names the calls inside which processes ended, of those that are not blamed for it.
	InFlight []string `json:"-"`
	// Refused tells, for a job that hung, of each post or peek that was being tried in vain.
	Refused []string `json:"-"`
}

// An Omission is something that the history leaves out.
type Omission struct {
	What  string `json:"what"` // a call, such as "fi_writemsg", or a part of one
	Count int    `json:"count"`
	Why   reason `json:"why"`
}

// A reason is why something is not judged. The empty one means that it is.
type reason string

const (
	uncovered     reason = "the contract does not cover it"
	unreliable    reason = "the endpoint is unreliable, or has resource management off"
	otherBuffers  reason = "the receiver uses a shared context, a prefix, or buffers of the provider's"
	quietReceives reason = "the receiver asks for no entries"
	unsureMinimum reason = "the minimum of the receiver's multi-receive buffers is not on record, or changed under them"
	mixedNotices  reason = "entries for remote writes cannot be told from those of receives"
	mixedPeeks    reason = "the answer to a peek cannot be told from other entries"
	unseenSends   reason = "some sends are triggered, multicast, or made on objects that are not on record"
	unrecorded    reason = "a peer is not on record"
	unconnected   reason = "no connection stood"
	badArguments  reason = "it was refused for an argument that is not on record"
	sharedContext reason = "a post that is not judged had the same context"
	otherClock    reason = "the two ends have different clocks"
	unflagged     reason = "the provider gave the data without it, which breaks remote-data; the data itself was judged"
	unsureSource  reason = "the sender may have written to its buffer, or that was not hashed"
	touchedSource reason = "the program wrote or freed the buffer of a transfer, which may hold up any other"
	unsureResult  reason = "its buffer may have been used again before the entry was read"
	unlogged      reason = "the log does not say which memory some transfer or region has"
	oddRegion     reason = "the target has a region that a history cannot describe"
	atomicRead    reason = "the target has a read-only region, and gets atomics that only read"
	oddCounter    reason = "a history cannot say what the counter counts"
	countedPeeks  reason = "it may count peeks, which are not all on record"
	noData        reason = "the target's entries hold no CQ data"
	unsureTarget  reason = "the entry does not tell which bytes are its own"
)

func (w *world) omit(what string, why reason) { w.omitted[Omission{What: what, Why: why}]++ }

func (w *world) gap(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(w.Gaps, text) {
		w.Gaps = append(w.Gaps, text)
	}
}

func (w *world) summarize() *Summary {
	s := w.Summary
	for o, count := range w.omitted {
		o.Count = count
		s.NotJudged = append(s.NotJudged, o)
	}
	slices.SortFunc(s.NotJudged, func(a, b Omission) int { return cmp.Or(cmp.Compare(a.Why, b.Why), cmp.Compare(a.What, b.What)) })
	return &s
}
