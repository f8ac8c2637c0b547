package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
)

// Version is the version of the protocol.
const Version = 1

// Hello is a worker's first line.
type Hello struct {
	Version int                 `json:"ofispec_worker"`
	Name    string              `json:"name,omitempty"`
	Profile history.ProfileName `json:"profile"`
	// Provider and Release name what is tested, such as "tcp;ofi_rxm" and "2.6". A release is judged by its own pages.
	Provider string `json:"provider,omitempty"`
	Release  string `json:"version,omitempty"`
	// Settings holds what someone else would need in order to see the same, such as environment variables.
	Settings map[string]string `json:"settings,omitempty"`
	// Host names the machine on which the worker runs.
	Host string `json:"host,omitempty"`
	// PID lets the coordinator see whether a signal to its child would reach the worker.
	PID      int       `json:"pid,omitempty"`
	Features []Feature `json:"features"`
	// InjectSize and Sizes are lengths at which the provider changes protocol.
	InjectSize int   `json:"inject_size,omitempty"`
	Sizes      []int `json:"sizes,omitempty"`
	// MaxLen is the longest message to try, or 0 for no limit.
	MaxLen int `json:"max_len,omitempty"`
	// TaggedOnly says that the provider has no untagged messages.
	TaggedOnly bool `json:"tagged_only,omitempty"`
	// Exclusive says that scenarios which run at once can reach each other's endpoints, so that they must take turns.
	Exclusive bool `json:"exclusive,omitempty"`
}

// Has reports whether the worker declares all of the features.
func (h Hello) Has(features ...Feature) bool {
	for _, feature := range features {
		if !slices.Contains(h.Features, feature) {
			return false
		}
	}
	return true
}

func (h Hello) validate() error {
	if h.Version != Version {
		return fmt.Errorf("its hello has \"ofispec_worker\":%d, and only version %d is spoken here", h.Version, Version)
	}
	if h.Profile != history.Strict && h.Profile != history.Libfabric {
		return fmt.Errorf("its hello names the profile %q, not %q or %q", h.Profile, history.Strict, history.Libfabric)
	}
	known := append(slices.Concat(AllFeatures(), OneSidedFeatures()), FeatureReserve, FeatureTable, FeatureEntryTag, FeatureEntrySource)
	for _, feature := range h.Features {
		if !slices.Contains(known, feature) {
			return fmt.Errorf("its hello declares %q, which is none of the features %v", feature, known)
		}
	}
	if !h.Has(FeatureRDM) && !h.Has(FeatureMsg) {
		return fmt.Errorf("its hello declares neither %q nor %q", FeatureRDM, FeatureMsg)
	}
	if h.TaggedOnly && !h.Has(FeatureTagged) {
		return fmt.Errorf("its hello says \"tagged_only\" and does not declare %q", FeatureTagged)
	}
	if slices.Min(append([]int{h.InjectSize, h.MaxLen}, h.Sizes...)) < 0 {
		return errors.New("its hello declares a negative size")
	}
	return nil
}

// Feature is something that a worker may lack.
type Feature string

// The features.
const (
	FeatureRDM        Feature = "rdm"
	FeatureMsg        Feature = "msg"
	FeatureTagged     Feature = "tagged"
	FeatureSource     Feature = "source" // receives can filter by sender
	FeatureMulti      Feature = "multi"
	FeaturePeek       Feature = "peek"
	FeatureCancel     Feature = "cancel"
	FeatureCredits    Feature = "credits"
	FeatureWait       Feature = "wait"
	FeatureBlocking   Feature = "blocking" // read and wait can sleep
	FeatureThreads    Feature = "threads"  // several calls may be in flight
	FeatureInject     Feature = "inject"
	FeatureQuiet      Feature = "quiet"
	FeatureShutdown   Feature = "shutdown"
	FeatureFinish     Feature = "finish"
	FeatureTryClose   Feature = "try_close"
	FeaturePersistent Feature = "persistent" // persistent buffers, and recover
	FeatureShared     Feature = "shared"     // buffers in the provider's shared memory
	FeatureSlots      Feature = "slots"      // several connectionless endpoints at once
	FeatureSelf       Feature = "self"       // a connectionless endpoint can send to itself
	FeatureNoContext  Feature = "no_context" // posts with context 0
	FeatureUnfilled   Feature = "unfilled"   // the request of that name

	FeatureReserve Feature = "reserve" // a peek that reserves or discards: see [Reserver]
	FeatureTable   Feature = "table"   // insert and remove: see [Table]

	// These are the [ofi.Caps] that an open may ask for.
	FeatureRMA            Feature = "rma"
	FeatureAtomics        Feature = "atomics"
	FeatureData           Feature = "data"
	FeatureFence          Feature = "fence"
	FeatureRegionCounters Feature = "region_counters"

	// These two are promises, to which the provider is then held.
	FeatureEntryTag    Feature = "entry_tag"    // the entry of a tagged message has its tag
	FeatureEntrySource Feature = "entry_source" // a connectionless endpoint's entries name the sender

	FeatureLevelTransmit   Feature = "level_transmit"
	FeatureLevelDelivery   Feature = "level_delivery"
	FeatureLevelMatch      Feature = "level_match"
	FeatureLevelPersistent Feature = "level_persistent"
	FeatureLevelCommit     Feature = "level_commit" // and the commit call
)

// AllFeatures returns every feature that lets a request do more with an [ofi.Endpoint] alone.
func AllFeatures() []Feature {
	return []Feature{
		FeatureRDM, FeatureMsg, FeatureTagged, FeatureSource, FeatureMulti, FeaturePeek, FeatureCancel,
		FeatureCredits, FeatureWait, FeatureBlocking, FeatureThreads, FeatureInject, FeatureQuiet,
		FeatureShutdown, FeatureFinish, FeatureTryClose, FeaturePersistent, FeatureShared,
		FeatureSlots, FeatureSelf, FeatureNoContext, FeatureUnfilled,
		FeatureLevelTransmit, FeatureLevelDelivery, FeatureLevelMatch, FeatureLevelPersistent, FeatureLevelCommit,
	}
}

// OneSidedFeatures returns the features that an open has to ask for.
func OneSidedFeatures() []Feature { return Limits{Caps: ^Caps(0), Counters: ^Counters(0)}.Features() }

// CountFeature returns the feature that lets an open ask for a counter of this kind.
func CountFeature(kind ofi.CountKind) Feature { return Feature("count_" + kind.String()) }

// CapFeatures returns the features that let an open ask for these.
func CapFeatures(caps ofi.Caps) (features []Feature) {
	for _, name := range Caps(caps).members() {
		features = append(features, Feature(name))
	}
	return features
}

// Features returns those that an open needs for its caps and counters.
func (l Limits) Features() []Feature {
	features := CapFeatures(ofi.Caps(l.Caps))
	for kind, counted := range l.Config().Counters {
		if counted {
			features = append(features, CountFeature(ofi.CountKind(kind)))
		}
	}
	return features
}

// Needs returns the caps and counters that the request's endpoint must have been opened with.
func (r Request) Needs() (l Limits) {
	need := func(used bool, caps ofi.Caps) {
		if used {
			l.Caps |= Caps(caps)
		}
	}
	need(r.Accesses() || r.Region != "", ofi.CapRMA)
	need(r.Is(history.Atomic), ofi.CapAtomics)
	need(r.Data != nil, ofi.CapData)
	need(r.Fence, ofi.CapFence)
	need(r.Is(history.Register) && r.Counter != "", ofi.CapRegionCounters)
	if r.Counter == "" {
		return l
	}
	if kind := slices.Index(l.Counters.vocabulary(), r.Counter); kind >= 0 {
		l.Counters = CountersOf(ofi.CountKind(kind))
		need(ofi.CountKind(kind) >= ofi.CountWrite, ofi.CapRMA)
	}
	return l
}

// Supports reports whether the worker declares all that the request uses.
func (h Hello) Supports(r Request) bool {
	needs := func(used bool, features ...Feature) bool { return !used || h.Has(features...) }
	level := ofi.Level(r.Level)
	return needs(r.Is(history.Open), Feature(ofi.EndpointType(r.Type).String())) &&
		(level == ofi.LevelInject || h.Has(Feature("level_"+level.String()))) &&
		h.Has(r.Features()...) && h.Has(r.Needs().Features()...) &&
		needs(r.Reserve || r.Reserved || r.Discard || r.Is(history.Discard), FeatureReserve) &&
		needs(r.Is(history.Insert, history.Remove), FeatureTable) &&
		(h.MaxLen == 0 || !r.Transfers() || r.Len <= h.MaxLen) &&
		needs(r.Tag != nil, FeatureTagged) &&
		(r.Tag != nil || !h.TaggedOnly || !r.Is(history.Send, history.Recv, history.Peek)) &&
		needs(r.Endpoint != "" && (r.To == r.Endpoint || r.From == r.Endpoint), FeatureSelf) &&
		needs(r.Is(history.Send, history.Recv) && r.Context == 0, FeatureNoContext) &&
		needs(r.From != "", FeatureSource) &&
		needs(r.Multi, FeatureMulti) &&
		needs(r.Inject, FeatureInject) &&
		needs(r.Quiet, FeatureQuiet) &&
		needs(r.Persistent, FeaturePersistent) &&
		needs(r.Shared, FeatureShared) &&
		needs(r.Try, FeatureTryClose) &&
		needs(r.Block, FeatureBlocking, FeatureThreads) &&
		needs(r.Is(history.Commit), FeatureLevelCommit) &&
		needs(slices.Contains(AllFeatures(), Feature(r.Op)), Feature(r.Op)) // an op that a worker may lack is a feature
}
