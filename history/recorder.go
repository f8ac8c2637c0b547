package history

import (
	"fmt"

	"github.com/ofispec/ofispec/internal/record"
	"github.com/ofispec/ofispec/ofi"
)

// Recorder is an [ofi.Provider] that passes every call on to another, and
// writes down what happened. The application needs no change.
//
// It names each received message by its bytes, notices a send buffer that
// changed while posted, and notices a persistent buffer that is reposted or
// freed. Where it cannot be sure it says less, so that the checker raises no
// false alarm. It cannot see a write to a posted receive buffer or to a
// finished persistent one, nor a write that is undone: note those with
// [Recorder.Touch].
//
// Every endpoint of the run must be opened through a Recorder, each under a
// name of its own.
type Recorder struct {
	_     [0]func() // not comparable, so that it is free to grow
	inner *record.Recorder
}

// NewRecorder records calls to p in dir, which is created if need be and must
// hold no earlier run. On Linux, any number of processes may record one run
// into the same dir, and any of them may be killed at any time.
//
// If p has a method Profile() [ProfileName], as the simulator does, the history
// names that profile. Otherwise see [Recorder.SetProfile]. If it has a method
// Identity() (provider, version string), as package libfabric's does, the history names those.
func NewRecorder(p ofi.Provider, dir string) (*Recorder, error) {
	inner, err := record.New(p, dir)
	if err != nil {
		return nil, fmt.Errorf("history: start recording: %w", err)
	}
	r := &Recorder{inner: inner}
	if p, ok := p.(interface{ Profile() ProfileName }); ok {
		r.SetProfile(p.Profile())
	}
	if p, ok := p.(interface{ Identity() (string, string) }); ok {
		inner.SetIdentity(p.Identity())
	}
	return r, nil
}

// SetProfile says by which profile the run is to be judged. A history that names
// none is judged as [Strict], which a libfabric provider does not promise.
//
// It is enough for one process to say so. If two disagree, [Recorder.History] fails.
func (r *Recorder) SetProfile(name ProfileName) { r.inner.SetProfile(string(name)) }

// Open opens a recorded endpoint. It is an [ofi.Allocator] if the provider's own is,
// and [ofi.As] finds in it whatever it finds in that.
func (r *Recorder) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	return r.inner.Open(name, cfg)
}

// Recover implements [ofi.Recoverer], and gives [ofi.ErrUnsupported] if the provider does not.
func (r *Recorder) Recover(name ofi.Addr) ([]ofi.Recovered, error) { return r.inner.Recover(name) }

// Discard implements [ofi.Recoverer], and gives [ofi.ErrUnsupported] if the provider does not.
func (r *Recorder) Discard(name ofi.Addr) error { return r.inner.Discard(name) }

// Crash calls kill, and notes that the named endpoints died during it. kill
// must return only once their death is certain; if it fails, nothing is noted.
//
// A process that ends unannounced is noticed too, but its death is then known
// only to lie after its last call, so less can be checked.
func (r *Recorder) Crash(kill func() error, names ...ofi.Addr) error {
	return r.inner.Crash(kill, names...)
}

// Idle notes that every live endpoint, in every process, has been polled for
// entries and events until nothing moved any more. Without it, a provider that
// never delivers anything is legal.
func (r *Recorder) Idle() { r.inner.Idle() }

// Touch notes that the application is about to write or free the buffer of the
// endpoint's latest post with that context. Call it on the Recorder that opened the endpoint.
func (r *Recorder) Touch(name ofi.Addr, post ofi.Context) { r.inner.Touch(name, post) }

// History merges what all processes have recorded so far. A call still in
// flight, or cut short by a kill, is Unreturned. Wait for a process that is
// ending before you call it.
//
// Calls are numbered by the lines that [Write] gives them.
func (r *Recorder) History() (*History, error) {
	merged, err := r.inner.History()
	h := publicHistory(merged)
	if err == nil {
		err = h.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("history: merge the recording: %w", err)
	}
	return h, nil
}

// Close closes the endpoints that are still open, and ends this Recorder's
// part of the recording. [Recorder.History] still works afterwards.
func (r *Recorder) Close() error { return r.inner.Close() }
