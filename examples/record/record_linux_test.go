package record

import (
	"slices"
	"testing"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/impl"
	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

func recordAndCheck(t *testing.T, hasty bool) linearizability.Result {
	provider, err := impl.New(impl.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	recorder, err := history.NewRecorder(provider, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()

	words := []string{"one", "two", "three"}
	if arrived, err := Relay(t.Context(), recorder, words, hasty); err != nil || !slices.Equal(arrived, words) {
		t.Fatalf("got %q, %v", arrived, err)
	}

	h, err := recorder.History()
	if err != nil {
		t.Fatal(err)
	}
	result, err := linearizability.Check(t.Context(), h, linearizability.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, finding := range result.Findings {
		t.Log(finding.Rule, finding.Message)
	}
	return result
}

func TestCarefulRelay(t *testing.T) {
	if result := recordAndCheck(t, false); result.Verdict != linearizability.OK {
		t.Error("verdict:", result.Verdict)
	}
}

// This provider copies small messages at once, so every word arrives. The history still shows the bug.
func TestHastyRelay(t *testing.T) {
	result := recordAndCheck(t, true)
	if result.Verdict != linearizability.Misuse || result.Findings[0].Rule != refmodel.OwnedBuffer {
		t.Errorf("the bug went unnoticed: %+v", result)
	}
}
