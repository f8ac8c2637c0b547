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
	// PID lets the coordinator see whether a signal to its child would reach the worker.
	PID      int       `json:"pid,omitempty"`
	Features []Feature `json:"features"`
	// InjectSize and Sizes are lengths at which the provider changes protocol.
	InjectSize int   `json:"inject_size,omitempty"`
	Sizes      []int `json:"sizes,omitempty"`
	// MaxLen is the longest message to try, or 0 for no limit.
	MaxLen int `json:"max_len,omitempty"`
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
	for _, feature := range h.Features {
		if !slices.Contains(AllFeatures(), feature) {
			return fmt.Errorf("its hello declares %q, which is none of the features %v", feature, AllFeatures())
		}
	}
	if !h.Has(FeatureRDM) && !h.Has(FeatureMsg) {
		return fmt.Errorf("its hello declares neither %q nor %q", FeatureRDM, FeatureMsg)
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

	FeatureLevelTransmit   Feature = "level_transmit"
	FeatureLevelDelivery   Feature = "level_delivery"
	FeatureLevelMatch      Feature = "level_match"
	FeatureLevelPersistent Feature = "level_persistent"
	FeatureLevelCommit     Feature = "level_commit" // and the commit call
)

// AllFeatures returns every feature.
func AllFeatures() []Feature {
	return []Feature{
		FeatureRDM, FeatureMsg, FeatureTagged, FeatureSource, FeatureMulti, FeaturePeek, FeatureCancel,
		FeatureCredits, FeatureWait, FeatureBlocking, FeatureThreads, FeatureInject, FeatureQuiet,
		FeatureShutdown, FeatureFinish, FeatureTryClose, FeaturePersistent, FeatureShared,
		FeatureLevelTransmit, FeatureLevelDelivery, FeatureLevelMatch, FeatureLevelPersistent, FeatureLevelCommit,
	}
}

// Supports reports whether the worker declares all that the request uses.
func (h Hello) Supports(r Request) bool {
	needs := func(used bool, features ...Feature) bool { return !used || h.Has(features...) }
	level := ofi.Level(r.Level)
	return needs(r.Is(history.Open), Feature(ofi.EndpointType(r.Type).String())) &&
		(level == ofi.LevelInject || h.Has(Feature("level_"+level.String()))) &&
		(h.MaxLen == 0 || !r.Is(history.Send) || r.Len <= h.MaxLen) &&
		needs(r.Tag != nil, FeatureTagged) &&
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
