package worker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ofispec/ofispec/ofi"
)

// Probe completes a hello by opening an endpoint of each type. It declares all
// the other features, which suits a provider that refuses what it lacks.
func Probe(provider ofi.Provider, hello Hello) (Hello, error) {
	hello.Features = AllFeatures()
	for _, kind := range []ofi.EndpointType{ofi.Connected, ofi.Connectionless} {
		ep, err := provider.Open(ofi.Addr(fmt.Sprintf("probe-%08x", rand.Uint32())), ofi.Config{Type: kind})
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
	return hello, nil
}
