package main

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/specs/tlc/tlctest"
)

func TestExploreMeasuresBothHalves(t *testing.T) {
	tlctest.Tool(t)
	var out bytes.Buffer
	cmd := newExploreCommand()
	cmd.SetArgs([]string{"--json", "--set", "Sends=1", "--set", "Receives=1"})
	cmd.SetOut(&out)
	require.NoError(t, cmd.ExecuteContext(t.Context()))
	var report exploreReport
	require.NoError(t, json.Unmarshal(out.Bytes(), &report))
	require.Positive(t, report.Speed.SpeedVsTLC)
	require.Greater(t, report.Memory.States, report.Speed.States)
	require.Greater(t, report.Memory.BytesPerState, report.Memory.TableBytesPerState)
}
