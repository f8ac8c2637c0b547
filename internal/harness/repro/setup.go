package repro

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

// setup is how the worker opened its endpoints.
type setup struct {
	provider, release    string
	connected            bool
	caps, levels, mrMode flags
	// node and domain are empty for any.
	node, domain           string
	waitObject, lateSetopt bool
	// environment holds the FI_* variables that were set.
	environment map[string]string
}

// flags are the C names of the bits of a mask.
type flags []string

func (f flags) has(name string) bool { return slices.Contains(f, name) }

func (f flags) String() string {
	if len(f) == 0 {
		return "0"
	}
	return strings.Join(f, " | ")
}

var libfabricName = regexp.MustCompile(`^FI_[A-Z0-9_]+$`)

// parseFlags accepts nothing but names, since they go into the program as code.
func parseFlags(text string) (flags, error) {
	if text == "" || text == "0" {
		return nil, nil
	}
	names := strings.Split(text, " | ")
	for _, name := range names {
		if !libfabricName.MatchString(name) {
			return nil, fmt.Errorf("%q is not one of libfabric's flags", name)
		}
	}
	return names, nil
}

func setupOf(hello worker.Hello, kind ofi.EndpointType) (setup, error) {
	settings := hello.Settings
	s := setup{
		provider: hello.Provider, release: hello.Release, connected: kind == ofi.Connected,
		node: settings["node"], domain: settings["domain"], environment: map[string]string{},
		waitObject: settings["wait_obj"] == "FI_WAIT_UNSPEC", lateSetopt: settings["fi_setopt"] == "after fi_enable",
	}
	for key, mask := range map[string]*flags{".caps": &s.caps, ".levels": &s.levels, ".mr_mode": &s.mrMode} {
		var err error
		if *mask, err = parseFlags(settings[kind.String()+key]); err != nil {
			return s, fmt.Errorf("the worker's setting %v%s: %w", kind, key, err)
		}
	}
	if s.provider == "" || len(s.caps) == 0 {
		return s, fmt.Errorf("the worker's hello does not say how it opens a libfabric provider's %v endpoints", kind)
	}
	if s.node == "unique" {
		s.node = "" // such a provider then names its endpoints after their process
	}
	for key, value := range settings {
		if libfabricName.MatchString(key) && value != "unset" {
			s.environment[key] = value
		}
	}
	return s, nil
}
