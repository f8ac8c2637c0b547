package play

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/internal/simulator"
)

// loans watches the buffers that the provider has, for the misuses that no call shows.
type loans struct {
	lent []loan
	// making is the call that is being made, or was last.
	making *call
}

type loan struct {
	*simulator.Post
	by *call
	// left is the buffer as it was when the application last got to run.
	left []byte
}

func (l loan) String() string { return fmt.Sprintf("%v (%s)", l.Post, l.by.stack.source()) }

// origin tells apart posts that go through one helper of the application.
func (l loan) origin() string {
	return fmt.Sprintf("%v was posted at %s", l.Post, sourceOf(l.by.stack.frames(), traceDepth))
}

func overlap(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && simulator.Overlap(a, b) }

// Posted hears of a post. Two that only read may share a buffer.
func (r *run) Posted(post *simulator.Post) {
	r.making.post = post
	posted := loan{post, r.making, bytes.Clone(post.Buf)}
	for _, l := range r.lent {
		switch {
		case post.Fills && l.Fills && overlap(post.Buf, l.Lent()):
			r.fail(Misuse, fmt.Sprintf("misuse: %v and %v are both outstanding, and their buffers overlap", l, posted), l.origin(), posted.origin())
		case post.Fills != l.Fills && overlap(post.Buf, l.Lent()):
			r.misuse(l, fmt.Sprintf("posted again as %v", posted), posted.origin())
		case r.Profile.UniqueContexts && l.Endpoint == post.Endpoint && post.Context() != 0 && l.Context() == post.Context() && l.Outstanding():
			r.fail(Misuse, fmt.Sprintf("misuse: %v has context %d, which %v still holds (rule context-in-use)", posted, post.Context(), l), l.origin(), posted.origin())
		}
	}
	r.lent = append(r.lent, posted)
}

func (r *run) misuse(l loan, what string, more ...string) {
	why := fmt.Sprintf("%v was %s. Its buffer is the provider's until its final entry has been read.", l.Post, l.Whereabouts())
	r.fail(Misuse, fmt.Sprintf("misuse: the buffer of %v was %s while it was lent (rule owned-buffer)", l, what), append([]string{why, l.origin()}, more...)...)
}

// bytesPerEffort is how many can be compared in the time of a move.
const bytesPerEffort = 1 << 17

// inspectLoans looks for the application's writes.
func (r *run) inspectLoans() {
	size := 0
	for _, l := range r.lent {
		lent := l.Lent()
		if size += len(lent); !bytes.HasSuffix(l.left, lent) {
			r.misuse(l, "written")
		}
	}
	r.Effort += size / bytesPerEffort
}

// renewLoans accepts the provider's writes, and forgets the buffers that are back.
func (r *run) renewLoans(written func(loan)) {
	for _, l := range r.lent {
		if !bytes.Equal(l.left, l.Buf) {
			copy(l.left, l.Buf)
			written(l)
		}
	}
	r.lent = slices.DeleteFunc(r.lent, func(l loan) bool { return !l.Outstanding() && l.Lent() == nil })
}

func (r *run) checkFree(buf []byte) {
	for _, l := range r.lent {
		if overlap(buf, l.Lent()) {
			r.misuse(l, fmt.Sprintf("freed (%s)", r.making.stack.source()))
		}
	}
}
