package hook

import (
	"path/filepath"
	"slices"
	"strings"
)

// Payloads says how much of each message goes into its [Digest].
type Payloads uint32

// The choices, as in src/format.h.
const (
	// Sampled hashes a message of up to 16 KiB whole. Of a longer one it hashes the first and last 4 KiB,
	// and 64 pieces of 128 bytes that are spread evenly between them.
	Sampled Payloads = iota
	// NoPayloads never reads a message, a region or an operand. Lengths, tags and CQ data are still logged.
	NoPayloads
	// Whole hashes every byte, which is slow for large messages.
	Whole
)

// Settings say which hook a program loads, and what that does.
type Settings struct {
	Library  string // what Build returned
	Dir      string // an absolute path, where each process that uses libfabric makes a log
	Payloads Payloads
	// NoStores is the user's word that nothing but the transfers on record changes memory while it is registered for remote access.
	NoStores bool
	// Perturbation needs a library of [BuildPerturbing].
	Perturbation *Perturbation
}

// Environ returns the variables, as NAME=value, that make libfabric load the hook.
// They keep the hooks and the provider path that getenv already gives. With no such path, libfabric no longer loads
// the providers in its own directory of plugins; if there are any, the hook says so on standard error.
func (s Settings) Environ(getenv func(string) string) []string {
	environ := []string{
		"FI_HOOK=" + appendItem(getenv("FI_HOOK"), ";", "ofispec"),
		"FI_PROVIDER_PATH=" + appendItem(getenv("FI_PROVIDER_PATH"), ":", filepath.Dir(s.Library)),
		"OFISPEC_RECORD_DIR=" + s.Dir,
		"OFISPEC_RECORD_PAYLOADS=" + [...]string{Sampled: "sampled", NoPayloads: "none", Whole: "whole"}[s.Payloads],
		"OFISPEC_RECORD_NO_STORES=" + map[bool]string{false: "0", true: "1"}[s.NoStores],
	}
	if s.Perturbation != nil {
		environ = append(environ, "OFISPEC_PERTURB="+s.Perturbation.encode())
	}
	return environ
}

func appendItem(list, separator, item string) string {
	switch {
	case list == "":
		return item
	case slices.Contains(strings.Split(list, separator), item):
		return list
	}
	return list + separator + item
}
