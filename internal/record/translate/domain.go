package translate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
)

// A domain owns regions and counters.
type domain struct {
	name      string
	endpoints []*endpoint
	// cached says that a region may outlive its close, and readOnly that some region lets peers only read.
	cached, readOnly bool
	// hidden is why neither its regions nor the transfers to them are judged.
	hidden reason
	// blurred is why no byte of its regions is, since some write to them may be missing.
	blurred reason
	// keys counts its open regions that have remote rights, during the survey.
	keys map[uint64]int
	// counters holds those that are bound to its regions.
	counters map[hook.Object]*counter
}

// cacheless are the providers that are known to keep no region past its close.
var cacheless = []string{"tcp", "net", "udp", "sockets", "shm"}

func newDomain(name string, o *hook.Open) *domain {
	core, _, _ := strings.Cut(o.Provider, ";")
	return &domain{name: name, cached: !slices.Contains(cacheless, core), keys: map[uint64]int{}, counters: map[hook.Object]*counter{}}
}

// judged reports whether the history has the regions of a domain, which may be nil.
func (d *domain) judged() bool { return d != nil && len(d.endpoints) > 0 && d.hidden == "" }

func (d *domain) hide(why reason) {
	if d != nil {
		d.hidden = cmp.Or(d.hidden, why)
	}
}

func regionName(region hook.Object) string { return "mr " + strconv.Itoa(int(region)) }

// describable reports whether a line can stand for a region.
func describable(r *hook.Region) bool {
	return r.Plain && r.Len <= calls.MaxLen && r.Addr+r.Len >= r.Addr && r.Buffer+r.Len >= r.Buffer
}

func exposes(r *hook.Region) bool { return r.Access.Has(hook.FlagRemoteRead | hook.FlagRemoteWrite) }

func overlaps(r *hook.Region, buffer, length uint64) bool {
	return length > 0 && buffer < r.Buffer+r.Len && r.Buffer < buffer+length
}

func (s *surveyor) register(r *hook.Region) {
	s.world.oneSided = true
	d := s.domains[r.Object]
	if d == nil || !exposes(r) {
		return
	}
	// A cache may serve a second region from the first, which then has a range and rights that no call gave.
	if d.keys[r.Key]++; !describable(r) || d.cached && d.keys[r.Key] > 1 {
		d.hide(oddRegion)
	}
	d.readOnly = d.readOnly || !r.Access.Has(hook.FlagRemoteWrite)
	if s.NoStores {
		s.findOtherWriters(r)
	}
	s.exposed[r.New] = r
}

// findOtherWriters overrules the user's word for a new region that another domain maps, or that a receive is going to fill.
func (s *surveyor) findOtherWriters(r *hook.Region) {
	for _, other := range s.exposed {
		if other.Object != r.Object && overlaps(r, other.Buffer, other.Len) {
			s.written[r.New], s.written[other.New] = true, true
		}
	}
	for _, p := range s.receives {
		s.written[r.New] = s.written[r.New] || overlaps(r, p.Buffer, p.Len)
	}
}

// fill overrules it for the regions in which a receive or a fetch has its buffer.
func (s *surveyor) fill(p *hook.Post) {
	if !s.NoStores {
		return
	}
	for _, r := range s.exposed {
		if overlaps(r, p.Buffer, p.Len) {
			s.written[r.New] = true
		}
	}
}

func (s *surveyor) deregister(region hook.Object) {
	if r := s.exposed[region]; r != nil {
		keys := s.domains[r.Object].keys
		if keys[r.Key]--; keys[r.Key] == 0 {
			delete(keys, r.Key)
		}
		delete(s.exposed, region)
	}
}
