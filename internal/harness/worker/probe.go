package worker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// Probe completes a hello by opening an endpoint of each type. It declares all
// the other features of messages, which suits a provider that refuses what it lacks.
func Probe(provider ofi.Provider, hello Hello) (Hello, error) {
	hello.Features = AllFeatures()
	for _, kind := range []ofi.EndpointType{ofi.Connected, ofi.Connectionless} {
		ep, err := provider.Open(probeName(), ofi.Config{Type: kind})
		if errors.Is(err, ofi.ErrUnsupported) {
			hello.Features = slices.DeleteFunc(hello.Features, func(f Feature) bool { return f == Feature(kind.String()) })
			continue
		}
		if err == nil {
			hello.InjectSize, hello.MaxLen = ep.Config().InjectSize, ep.Config().MaxLen
			err = ep.Close()
		}
		if err != nil {
			return hello, fmt.Errorf("opening and closing a first %v endpoint: %w", kind, err)
		}
	}
	if !hello.Has(FeatureRDM) && !hello.Has(FeatureMsg) {
		return hello, errors.New("the provider supports neither type of endpoint")
	}
	hello.Features = append(hello.Features, probeOneSided(provider, hello)...)
	return hello, nil
}

// probeOneSided asks for each feature alone. A provider may ignore what it does not know, so the endpoint must show that it does.
func probeOneSided(provider ofi.Provider, hello Hello) (features []Feature) {
	var kind EndpointType
	if !hello.Has(FeatureRDM) {
		kind = EndpointType(ofi.Connected)
	}
	offers := func(asked Limits, shows func(ofi.Endpoint) bool) bool {
		asked.Type = kind
		ep, err := provider.Open(probeName(), asked.Config())
		if err != nil {
			return false
		}
		defer ep.Close()
		return shows(ep)
	}
	for _, caps := range []ofi.Caps{ofi.CapRMA, ofi.CapAtomics, ofi.CapData, ofi.CapFence, ofi.CapRegionCounters} {
		if offers(Limits{Caps: Caps(caps | ofi.CapRMA)}, func(ep ofi.Endpoint) bool {
			_, rma := ofi.As[ofi.RMA](ep)
			_, atomics := ofi.As[ofi.Atomics](ep)
			return rma && (atomics || caps != ofi.CapAtomics)
		}) {
			features = append(features, CapFeatures(caps)...)
		}
	}
	for kind := range ofi.CountKind(len(ofi.CountKinds{})) {
		asked := Request{OneSided: OneSided{Counter: kind.String()}}.Needs()
		if offers(asked, func(ep ofi.Endpoint) bool {
			counting, ok := ofi.As[ofi.Counting](ep)
			return ok && counting.Counter(kind) != nil
		}) {
			features = append(features, CountFeature(kind))
		}
	}
	return features
}

func probeName() ofi.Addr { return ofi.Addr(fmt.Sprintf("probe-%08x", rand.Uint32())) }
