package translate

import (
	"slices"
	"strconv"

	"github.com/ofispec/ofispec/internal/calls"
	"github.com/ofispec/ofispec/internal/record/hook"
	"github.com/ofispec/ofispec/ofi"
)

// A descriptor is how a post names the region that holds its own buffer.
type descriptor struct {
	domain *domain
	desc   uint64
}

func (r *reader) domainStep(op calls.Op, d *domain, c *hook.Call, fields *calls.OneSided) *step {
	s := r.step(op, nil, c)
	s.Domain, s.OneSided = d.name, fields
	return s
}

func (r *reader) register(region *hook.Region) {
	d := r.domains[region.Object]
	if !d.judged() || !describable(region) {
		return
	}
	s := r.domainStep(calls.Register, d, &region.Call, &calls.OneSided{
		Region: regionName(region.New), At: ofi.Some(region.Buffer), Remote: ofi.Remote{Key: region.Key, Addr: region.Addr},
		Counter: d.counters[region.New].judgedName(), Content: r.world.content(d, region.Len, region.Samples, region.Digest),
	})
	s.Len, s.OneSided.Unwatched = size(region.Len), !r.NoStores || r.written[region.New]
	if region.Access.Has(hook.FlagRemoteRead) {
		s.OneSided.Access |= ofi.RemoteRead
	}
	if region.Access.Has(hook.FlagRemoteWrite) {
		s.OneSided.Access |= ofi.RemoteWrite
	}
	r.regions[region.New], region.Samples = region, nil
	if at := (descriptor{d, region.Desc}); region.Desc != 0 {
		r.described[at] = append(r.described[at], region)
	}
	r.emit(s)
}

func (r *reader) deregister(c *hook.Call) {
	region := r.regions[c.Object]
	if region == nil || c.Err() != 0 {
		return
	}
	at := descriptor{r.domains[region.Object], region.Desc}
	delete(r.regions, c.Object)
	if r.described[at] = slices.DeleteFunc(r.described[at], func(other *hook.Region) bool { return other == region }); len(r.described[at]) == 0 {
		delete(r.described, at)
	}
	r.emit(r.domainStep(calls.Deregister, at.domain, c, &calls.OneSided{Region: regionName(region.New)}))
}

func (r *reader) look(l *hook.Look) {
	region := r.regions[l.Object]
	if region == nil {
		return
	}
	d := r.domains[region.Object]
	s := r.domainStep(calls.Look, d, &l.Call, &calls.OneSided{
		Region: regionName(region.New), Remote: ofi.Remote{Addr: l.Addr}, Content: r.world.content(d, l.Len, l.Samples, l.Digest),
	})
	if s.Len, s.Function = size(l.Len), ""; !s.OneSided.Content.IsZero() {
		r.emit(s)
	}
}

// nameRegion says which region holds the buffer of a post, if its descriptor leaves no doubt.
// A post whose entry may be left out names none, since it would seem to hold the region for ever.
func (r *reader) nameRegion(s *step, p *hook.Post) {
	if p.Desc == 0 || r.partial {
		return
	}
	regions := r.described[descriptor{s.endpoint.domain, p.Desc}]
	if len(regions) != 1 || p.Buffer < regions[0].Buffer || p.Buffer+p.Len > regions[0].Buffer+regions[0].Len {
		return
	}
	if s.OneSided == nil {
		s.OneSided = &calls.OneSided{}
	}
	s.OneSided.Region, s.OneSided.At = regionName(regions[0].New), ofi.Some(regions[0].Addr+p.Buffer-regions[0].Buffer)
}

// content returns what is known of a range of a domain's memory.
func (w *world) content(d *domain, length uint64, samples []hook.Sample, digest hook.Digest) (c calls.Content) {
	if d.blurred != "" || len(samples) == 0 {
		return c
	}
	if last := samples[len(samples)-1]; last.Offset+uint64(len(last.Bytes)) > length {
		return c
	} else if uint64(len(last.Bytes)) == length {
		return calls.Content{Bytes: last.Bytes}
	}
	for _, s := range samples {
		c.Samples = append(c.Samples, calls.Sample{Offset: int(s.Offset), Bytes: s.Bytes})
	}
	if digest.State == hook.Taken && !w.mixedHashes {
		c.Hash = strconv.FormatUint(digest.Hash, 16)
	}
	return c
}
