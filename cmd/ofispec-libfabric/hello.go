//go:build libfabric

package main

import (
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/binding"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// hello declares what at least one of the provider's endpoint types can do.
func hello(p *binding.Provider, f flags) worker.Hello {
	h := worker.Hello{
		Name:     fmt.Sprintf("%s (libfabric %s)", p.Name(), binding.Version()),
		Provider: p.Name(), Release: binding.Version(), Profile: history.Libfabric, TaggedOnly: true,
		// It gives a closed endpoint's place in its one file to the next, with whatever is still sent there.
		Exclusive: p.Name() == "sm2",
	}
	declare := func(has bool, features ...worker.Feature) {
		for _, feature := range features {
			if has && !slices.Contains(h.Features, feature) {
				h.Features = append(h.Features, feature)
			}
		}
	}
	for _, typ := range []ofi.EndpointType{ofi.Connected, ofi.Connectionless} {
		o, ok := p.Offer(typ)
		if !ok {
			continue
		}
		h.InjectSize, h.MaxLen = o.InjectSize, o.MaxLen
		h.TaggedOnly = h.TaggedOnly && !o.Has(binding.Untagged)
		declare(typ == ofi.Connected, worker.FeatureMsg, worker.FeatureShutdown)
		declare(typ == ofi.Connectionless, worker.FeatureRDM, worker.FeatureSlots, worker.FeatureSelf, worker.FeatureTable)
		declare(o.Has(binding.Tagged), worker.FeatureTagged, worker.FeatureEntryTag)
		declare(o.Has(binding.MultiRecv), worker.FeatureMulti)
		declare(o.Has(binding.DirectedRecv), worker.FeatureSource)
		declare(o.Has(binding.Source), worker.FeatureEntrySource)
		declare(o.Reaches(ofi.LevelTransmit), worker.FeatureLevelTransmit)
		declare(o.Reaches(ofi.LevelDelivery), worker.FeatureLevelDelivery)
		declare(o.Reaches(ofi.LevelMatch), worker.FeatureLevelMatch)
		declare(true, optionalFeatures(p, typ)...)
	}
	// No capability bit tells of these, so each call answers for itself.
	declare(true, worker.FeatureInject, worker.FeatureQuiet, worker.FeatureCancel, worker.FeatureCredits, worker.FeatureNoContext)
	declare(f.threads, worker.FeatureThreads)
	declare(p.Waits(), worker.FeatureBlocking)
	declare(f.peek || p.Peeks(), worker.FeaturePeek, worker.FeatureReserve)
	h.Settings = p.Settings()
	return h
}

// optionalFeatures returns those that an open of this type may ask for.
func optionalFeatures(p *binding.Provider, typ ofi.EndpointType) (features []worker.Feature) {
	try := func(caps ofi.Caps, kinds ...ofi.CountKind) {
		limits := worker.Limits{Caps: worker.Caps(caps), Counters: worker.CountersOf(kinds...)}
		cfg := limits.Config()
		if cfg.Type = typ; p.Grants(cfg) {
			features = append(features, limits.Features()...)
		}
	}
	for _, caps := range []ofi.Caps{ofi.CapRMA, ofi.CapRMA | ofi.CapAtomics, ofi.CapData, ofi.CapFence, ofi.CapRMA | ofi.CapRegionCounters} {
		try(caps)
	}
	try(0, ofi.CountSend, ofi.CountRecv)
	try(ofi.CapRMA, ofi.CountWrite, ofi.CountRead)
	try(ofi.CapRMA, ofi.CountRemoteWrite, ofi.CountRemoteRead)
	return features
}
