// Package record is the machinery of history.Recorder, whose comments say what it promises.
//
// Each endpoint writes its calls to its process's journal, while buffers follows
// the posts to see what bytes came back. A merge of all the journals gives the history.
package record

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/ofi"
)

// Recorder passes every call on to a provider, and journals it.
type Recorder struct {
	provider ofi.Provider
	dir      string
	journal  *journal
	buffers  *buffers
	news     atomic.Uint64 // for repeats

	mu   sync.Mutex
	open map[ofi.Addr]*endpoint
}

// New starts a journal in dir.
func New(p ofi.Provider, dir string) (*Recorder, error) {
	j, err := createJournal(dir)
	if err != nil {
		return nil, err
	}
	return &Recorder{provider: p, dir: dir, journal: j, buffers: newBuffers(j), open: map[ofi.Addr]*endpoint{}}, nil
}

// Open opens a recorded endpoint. It is an [ofi.Allocator] if the provider's own is.
func (r *Recorder) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	rec := &record{Call: &calls.Call{Op: calls.Open, Endpoint: name, Config: &cfg}}
	if err := rec.Call.WellFormed(false); err != nil {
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
	rec.Call.Binding = bindingOf(&cfg)
	r.journal.end(rec)

	ep := &endpoint{inner: inner, name: name, recorder: r, caps: cfg.Caps, repeats: repeats{peeksCount: cfg.Counters[ofi.CountRecv], news: &r.news}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[name] = ep
	if allocator, ok := ofi.As[ofi.Allocator](inner); ok {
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
	rec := &record{Call: &calls.Call{Op: calls.Recover, Endpoint: name}}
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

// Crash notes that the named endpoints died during kill, unless it fails.
func (r *Recorder) Crash(kill func() error, names ...ofi.Addr) error {
	crashes := make([]*record, len(names))
	for i, name := range names {
		crashes[i] = &record{Call: &calls.Call{Op: calls.Crash, Endpoint: name}}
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

// SetProfile names the profile of the run.
func (r *Recorder) SetProfile(name string) { r.journal.describe(&record{Profile: name}) }

// SetIdentity names its provider, and the release of libfabric.
func (r *Recorder) SetIdentity(provider, version string) {
	r.journal.describe(&record{Provider: provider, Version: version})
}

// Idle notes an idle.
func (r *Recorder) Idle() {
	r.journal.observe(calls.Call{Op: calls.Idle})
	r.news.Add(1)
}

// Touch notes a touch.
func (r *Recorder) Touch(name ofi.Addr, post ofi.Context) { r.buffers.touch(name, post) }

// History merges what all processes have recorded so far. It does not validate the result.
func (r *Recorder) History() (*calls.History, error) {
	if err := r.journal.failure(); err != nil {
		return nil, err
	}
	return merge(r.dir)
}

// Close closes the endpoints that are still open, and then the journal.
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
	if !slices.Contains(calls.Results, r.Call.Result) || errors.Is(err, ofi.OK) {
		r.Call.Result = ofi.ErrIO
	}
}

func sight(message []byte) sighting {
	return sighting{Looked: true, Len: len(message), Sum: checksum(message)}
}
