//go:build libfabric

package repro

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ofispec/ofispec/internal/harness/scenario"
)

func TestBreakdownsNameTheirCallAndLeaveNothing(t *testing.T) {
	const call = " in fi_cancel(&ep[B]->fid, &recv1)"
	type ending struct {
		signal syscall.Signal
		status int
		got    string
	}
	for rule, endings := range map[string][]ending{
		"crash": {{syscall.SIGSEGV, 1, "got: Segmentation fault" + call}, {0, 1, "got: a hang" + call}},
		// The provider may well keep this rule, for all that can be told.
		"cancel": {{syscall.SIGABRT, 2, "got: nothing to judge: Aborted" + call}},
	} {
		c := caseOf(t, "canceled-buffer", rule)
		c.Scenario.Endpoints = append(c.Scenario.Endpoints, scenario.Endpoint{Name: "C"}, scenario.Endpoint{Name: "D", With: "B"}) // for a variant that forks
		for i, program := range programsOf(t, c) {
			t.Run(fmt.Sprint(rule, i), func(t *testing.T) {
				t.Parallel()
				binary := compile(t, program.Source, map[string]int{"NEVER_MS": 50, "HANG_S": 2}, "-L"+scratch, "-lstandin")
				for _, want := range endings {
					file := "ofispec-test-" + rand.Text()
					if err := os.WriteFile("/dev/shm/"+file, nil, 0o600); err != nil {
						t.Fatal(err)
					}
					address := strings.Repeat("lnx", i%2) + "fi_shm://" + file
					status, output := world{}.run(t, binary, 0, "STANDIN_ADDRESS="+address, fmt.Sprintf("STANDIN_BREAK=%d", want.signal))
					if status != want.status || !strings.Contains(output, want.got) {
						t.Errorf("want %d and %q, got %d:\n%s", want.status, want.got, status, output)
					}
					if os.Remove("/dev/shm/"+file) == nil {
						t.Error("it left its shared memory behind")
					}
				}
				if status, output := (world{}).run(t, binary, 0); status != 0 {
					t.Errorf("with no breakdown it gives %d:\n%s", status, output)
				}
			})
		}
	}
}
