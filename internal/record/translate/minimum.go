package translate

import (
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// optionsPrecedeEnable is the first release whose fi_endpoint(3) wants fi_setopt before fi_enable: 1.21.
const optionsPrecedeEnable = 1<<16 | 21

// minimum is what a log shows of an endpoint's FI_OPT_MIN_MULTI_RECV. A history has
// one value for all its buffers, and a release can be too early by it or too late.
type minimum struct {
	latest ofi.Optional[uint64]
	// enabled is the value at fi_enable, in a release that may ignore a later one.
	enabled ofi.Optional[uint64]
	// mostRoom is the most that any buffer had left at its release.
	mostRoom uint64
}

// inForce returns the value to judge by. Of two, it is the lower, which asks
// for fewer releases, unless a release shows that the provider went by the other.
func (m *minimum) inForce() uint64 {
	if !m.enabled.Present {
		return m.latest.Value
	}
	if lower := min(m.enabled.Value, m.latest.Value); m.mostRoom < lower {
		return lower
	}
	return max(m.enabled.Value, m.latest.Value)
}

func (s *surveyor) option(o *hook.Option) {
	e := s.handles[o.Object].rx
	if e == nil {
		return
	}
	if e.postsMulti && e.minimum.latest.Present && o.MinMultiRecv != e.minimum.latest.Value {
		e.deafen(unsureMinimum)
	}
	if e.minimum.latest = ofi.Some(o.MinMultiRecv); o.Function == hook.FiGetOpt && e.open.FabricVersion >= optionsPrecedeEnable {
		e.minimum.enabled = e.minimum.latest
	}
}

// noteRoom follows a multi-receive buffer to its release. One that ends in an error tells nothing of the minimum.
func (s *surveyor) noteRoom(entry *hook.Entry) {
	buffer := s.receives[entry.Post]
	if buffer == nil || !isMulti(buffer) {
		return
	}
	end := s.filled[entry.Post] + entry.Len + entry.Overflow
	if entry.Offset >= 0 {
		end = max(s.filled[entry.Post], uint64(entry.Offset)+entry.Len+entry.Overflow)
	}
	if s.filled[entry.Post] = end; !ends(entry, buffer) {
		return
	}
	delete(s.filled, entry.Post)
	if e := s.handles[buffer.Object].rx; e != nil && entry.Err == 0 && end < buffer.Len {
		e.minimum.mostRoom = max(e.minimum.mostRoom, buffer.Len-end)
	}
}
