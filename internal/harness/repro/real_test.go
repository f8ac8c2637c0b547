//go:build libfabric

package repro

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
)

// The releases in which the providers below are known to behave as they do.
var knownRelease = regexp.MustCompile(`on: \S+ (1\.17|2\.6)\n`)

func TestRealProviders(t *testing.T) {
	for _, c := range []struct{ history, rule, message, breaks, keeps string }{
		{"overrun", "slices", "", "sockets", "tcp;ofi_rxm"},
		{"connected", "ack-behind", "", "tcp", "sockets"},
		{"closed-peer", "level", "", "tcp;ofi_rxm", "sockets"},
		{"canceled-buffer", "release", "at idle", "sockets", "shm"},
		{"reinsert", "address", "", "sockets", "shm"},
		{"denied-put", "lands", "", "udp;ofi_rxd", "tcp;ofi_rxm"},
	} {
		t.Run(c.history, func(t *testing.T) {
			t.Parallel()
			finding := caseOf(t, c.history, c.rule)
			finding.Hello.Provider, finding.Message = c.breaks, c.message
			finding.Hello.Settings["msg.caps"] = "FI_MSG" // all that tcp had in 1.17
			if c.history == "closed-peer" {               // as a provider with hardware may demand
				finding.Hello.Settings["rdm.mode"], finding.Hello.Settings["rdm.mr_mode"] = "FI_CONTEXT2 | FI_ASYNC_IOV", "FI_MR_LOCAL"
			}
			binary := compile(t, programsOf(t, finding)[0].Source, nil, "-lfabric")
			status, output := run(t, nil, binary)
			if !knownRelease.MatchString(output) {
				t.Skipf("this release may have mended it:\n%s", output)
			}
			if status != 1 {
				t.Errorf("on %s it gives %d:\n%s", c.breaks, status, output)
			}
			if status, output := run(t, nil, binary, c.keeps); status != 0 {
				t.Errorf("on %s it gives %d:\n%s", c.keeps, status, output)
			}
			if status, output := run(t, nil, binary, "none such"); status != 2 {
				t.Errorf("with no provider it gives %d:\n%s", status, output)
			}
		})
	}
}

// No provider here loses a reservation, so a program without FI_CLAIM stands for one that ignores the flag.
func TestAnIgnoredClaimShows(t *testing.T) {
	finding := caseOf(t, "reserve", "reserve")
	finding.Hello.Provider = "tcp;ofi_rxm"
	source := programsOf(t, finding)[0].Source
	for want, source := range [][]byte{source, bytes.ReplaceAll(source, []byte("FI_CLAIM)"), []byte("0)"))} {
		if status, output := run(t, nil, compile(t, source, nil, "-lfabric")); status != want || strings.Contains(output, "nothing to judge") {
			t.Errorf("it gives %d, want %d:\n%s\n%s", status, want, output, source)
		}
	}
}

// shm has each of these in one release, and rxm in neither.
func TestDeparturesOfOneRelease(t *testing.T) {
	for _, c := range []struct{ history, rule, release string }{
		{"claim-fails", "call-result", "1.17"},
		{"claim-loses", "match-order", "1.17"},
		{"denied-wait", "count-wait", "2.6"},
	} {
		t.Run(c.history, func(t *testing.T) {
			t.Parallel()
			binary := compile(t, programsOf(t, caseOf(t, c.history, c.rule))[0].Source, nil, "-lfabric")
			status, output := run(t, nil, binary, "tcp;ofi_rxm")
			if knownRelease.MatchString(output) && status != 0 {
				t.Errorf("on rxm it gives %d:\n%s", status, output)
			}
			if !strings.Contains(output, "rxm "+c.release+"\n") {
				return
			}
			if status, output := run(t, nil, binary, "shm"); status != 1 {
				t.Errorf("on shm it gives %d:\n%s", status, output)
			}
		})
	}
}
