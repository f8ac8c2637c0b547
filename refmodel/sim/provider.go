package sim

import (
	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/contract"
	"github.com/ofispec/ofispec/internal/simulator"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
)

// Provider is a simulated fabric. It is an [ofi.Provider] and an
// [ofi.Recoverer], and its endpoints are [ofi.Allocator]s, [ofi.RMA], [ofi.Atomics] and [ofi.Counting].
type Provider struct {
	_       [0]func() // not comparable, so that it is free to grow
	profile refmodel.Profile
	inner   *simulator.Provider
}

// New returns a provider that keeps the profile and draws its choices from the seed.
func New(profile refmodel.Profile, seed uint64) *Provider {
	return &Provider{profile: profile, inner: simulator.New(contract.Profile(profile), seed)}
}

// Profile names the profile by which a record of this provider is to be judged.
// A [history.Recorder] asks for it. Anything short of strict counts as libfabric.
func (p *Provider) Profile() history.ProfileName {
	if p.profile == refmodel.Strict() {
		return history.Strict
	}
	return history.Libfabric
}

// Identity returns the provider and the version of libfabric that a record of this provider is to name.
// There are none, unless it takes freedoms that only a release has.
func (p *Provider) Identity() (provider, version string) {
	switch {
	case p.profile.TruncationDisables || p.profile.GoneIsSilent:
		return "sim", "2.0"
	case p.profile.ErrorsOutOfBand:
		return "sim", "2.1"
	}
	return "", ""
}

// Open creates an endpoint. A name can be used once, even after its endpoint
// has gone. The sizes default to 64, and there is no limit on peers.
func (p *Provider) Open(name ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	return p.inner.Open(name, cfg)
}

// Crash kills the named endpoint as if its process had died. Its later calls
// give [ofi.ErrClosed], and none of its buffers is touched again.
func (p *Provider) Crash(name ofi.Addr) error { return p.inner.Crash(name) }

// Settle lets a long time pass. Everything happens that was ever going to, and
// polls then hold nothing back until the next call that changes something. So
// after Settle, once a round of polls on every live endpoint has found neither
// entry nor event, the system is idle in the contract's sense.
//
// A draining close times out only on a message that was held through a Settle.
func (p *Provider) Settle() { p.inner.Settle() }

// Recover returns the messages that were placed whole in the persistent buffers
// of a gone endpoint, and that its application has not written over.
func (p *Provider) Recover(name ofi.Addr) ([]ofi.Recovered, error) { return p.inner.Recover(name) }

// Discard forgets the persistent buffers of a gone endpoint.
func (p *Provider) Discard(name ofi.Addr) error { return p.inner.Discard(name) }
