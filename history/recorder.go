package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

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
	provider ofi.Provider
	dir      string
	journal  *journal
	buffers  *buffers

	mu   sync.Mutex
	open map[ofi.Addr]*endpoint
}

// NewRecorder records calls to p in dir, which is created if need be and must
// hold no earlier run. On Linux, any number of processes may record one run
// into the same dir, and any of them may be killed at any time.
func NewRecorder(p ofi.Provider, dir string) (*Recorder, error) {
	j, err := createJournal(dir)
	if err != nil {
		return nil, fmt.Errorf("history: start recording: %w", err)
	}
	return &Recorder{provider: p, dir: dir, journal: j, buffers: newBuffers(j), open: map[ofi.Addr]*endpoint{}}, nil
}

// Open opens a recorded endpoint. It is an [ofi.Allocator] if the provider's own is.
func (r *Recorder) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	rec := &record{Call: &Call{Op: Open, Endpoint: name, Config: &cfg}}
	if err := rec.Call.wellFormed(false); err != nil {
		return nil, fmt.Errorf("history: %w: %w", ofi.ErrInvalid, err)
	}
	r.journal.begin(rec)
	inner, err := r.provider.Open(name, cfg)
	if err != nil {
		r.journal.omit(rec)
		return nil, err
	}
	rec.returned(nil)
	cfg = inner.Config()
	r.journal.end(rec)

	ep := &endpoint{inner: inner, name: name, recorder: r}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[name] = ep
	if allocator, ok := inner.(ofi.Allocator); ok {
		return allocatingEndpoint{ep, allocator}, nil
	}
	return ep, nil
}

// Recover implements [ofi.Recoverer], and gives [ofi.ErrUnsupported] if the provider does not.
func (r *Recorder) Recover(name ofi.Addr) ([]ofi.Recovered, error) {
	recoverer, ok := r.provider.(ofi.Recoverer)
	if !ok {
		return nil, ofi.ErrUnsupported
	}
	rec := &record{Call: &Call{Op: Recover, Endpoint: name}}
	r.journal.begin(rec)
	messages, err := recoverer.Recover(name)
	rec.returned(err)
	for _, m := range messages {
		rec.Sightings = append(rec.Sightings, sight(m.Data))
	}
	r.journal.end(rec)
	return messages, err
}

// Discard implements [ofi.Recoverer], and gives [ofi.ErrUnsupported] if the provider does not.
func (r *Recorder) Discard(name ofi.Addr) error {
	recoverer, ok := r.provider.(ofi.Recoverer)
	if !ok {
		return ofi.ErrUnsupported
	}
	r.journal.remark(remark{Kind: storeGivenUp, Endpoint: name})
	return recoverer.Discard(name)
}

// Crash calls kill, and notes that the named endpoints died during it. kill
// must return only once their death is certain; if it fails, nothing is noted.
//
// A process that ends unannounced is noticed too, but its death is then known
// only to lie after its last call, so less can be checked.
func (r *Recorder) Crash(kill func() error, names ...ofi.Addr) error {
	crashes := make([]*record, len(names))
	for i, name := range names {
		crashes[i] = &record{Call: &Call{Op: Crash, Endpoint: name}}
		r.journal.begin(crashes[i])
	}
	err := kill()
	for _, rec := range crashes {
		if err != nil {
			r.journal.omit(rec)
			continue
		}
		rec.returned(nil)
		r.journal.end(rec)
		r.buffers.abandon(rec.Call.Endpoint)
	}
	return err
}

// Idle notes that every live endpoint, in every process, has been polled for
// entries and events until nothing moved any more. Without it, a provider that
// never delivers anything is legal.
func (r *Recorder) Idle() { r.journal.observe(Call{Op: Idle}) }

// Touch notes that the application is about to write or free the buffer of the
// endpoint's latest post with that context. Call it on the Recorder that opened the endpoint.
func (r *Recorder) Touch(name ofi.Addr, post ofi.Context) { r.buffers.touch(name, post) }

// History merges what all processes have recorded so far. A call still in
// flight, or cut short by a kill, is Unreturned. Wait for a process that is
// ending before you call it.
//
// Calls are numbered by the lines that [Write] gives them.
func (r *Recorder) History() (*History, error) {
	err := r.journal.failure()
	var h *History
	if err == nil {
		h, err = merge(r.dir)
	}
	if err != nil {
		return nil, fmt.Errorf("history: merge the recording: %w", err)
	}
	return h, nil
}

// Close closes the endpoints that are still open, and ends this Recorder's
// part of the recording. [Recorder.History] still works afterwards.
func (r *Recorder) Close() error {
	r.mu.Lock()
	open := slices.Collect(maps.Values(r.open))
	r.mu.Unlock()
	for _, ep := range open {
		ep.Close() // its result is in the history
	}
	return r.journal.close()
}

// returned stamps the end of r's call.
func (r *record) returned(err error) {
	r.Call.End, r.Call.Unreturned = now(), false
	r.Call.Result = ofi.ErrnoOf(err)
	if !slices.Contains(resultValues, r.Call.Result) || errors.Is(err, ofi.OK) {
		r.Call.Result = ofi.ErrIO
	}
}

func sight(message []byte) sighting {
	return sighting{Looked: true, Len: len(message), Sum: checksum(message)}
}
