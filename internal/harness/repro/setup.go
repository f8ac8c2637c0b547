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
	Provider, Release          string
	Connected                  bool
	Caps, Mode, MRMode, levels flags
	// Node and Domain are empty for any. Loopback says that the node is only there to keep to this host.
	Node, Domain                     string
	Loopback, LateSetopt, waitObject bool
	// Environment holds the FI_* variables that were set.
	Environment map[string]string
}

// Registers reports whether each buffer needs a descriptor.
func (s setup) Registers() bool { return s.MRMode.Has("FI_MR_LOCAL") }

// flags are the C names of the bits of a mask.
type flags []string

// Has reports whether the bit is set.
func (f flags) Has(name string) bool { return slices.Contains(f, name) }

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
		Provider: hello.Provider, Release: hello.Release, Connected: kind == ofi.Connected,
		Node: settings["node"], Domain: settings["domain"], Environment: map[string]string{},
		waitObject: settings["wait_obj"] == "FI_WAIT_UNSPEC", LateSetopt: settings["fi_setopt"] == "after fi_enable",
	}
	for key, mask := range map[string]*flags{".caps": &s.Caps, ".levels": &s.levels, ".mode": &s.Mode, ".mr_mode": &s.MRMode} {
		var err error
		if *mask, err = parseFlags(settings[kind.String()+key]); err != nil {
			return s, fmt.Errorf("the worker's setting %v%s: %w", kind, key, err)
		}
	}
	if s.Provider == "" || len(s.Caps) == 0 {
		return s, fmt.Errorf("the worker's hello does not say how it opens a libfabric provider's %v endpoints", kind)
	}
	// With no node, a provider that wants unique ones names its endpoints after their process.
	s.Loopback = s.Node == "unique" || s.Node == "127.0.0.1"
	for key, value := range settings {
		if libfabricName.MatchString(key) && value != "unset" {
			s.Environment[key] = value
		}
	}
	return s, nil
}
