package transport

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePlotShowsOnlyAPlacementThatHasEverySize(t *testing.T) {
	report := &Report{Versions: map[string]string{"ucx": "1.2.3"}, Sweep: map[placement]bySize{near: {8: {{Line: 50}}}, far: {}}}
	require.ErrorContains(t, report.WritePlot(io.Discard), "every size")

	for _, size := range sweepSizes {
		for _, slowdown := range []float64{1, 50, 2} {
			report.Sweep[far][size] = append(report.Sweep[far][size], comparison{
				Nanoseconds: [contenders]float64{oursHeap: slowdown * float64(size) / 16, ucxCMA: float64(size) / 2},
				Line:        250,
			})
		}
	}
	var svg bytes.Buffer
	require.NoError(t, report.WritePlot(&svg))
	for _, want := range []string{
		"CPUs far: cache line 250 ns, 3 or more", "were not near", "ucx 1.2.3", ">16 MiB<", ">10ms<",
		`class="s0" points="0,0 40.8,0 `, // a median of 8 GB/s, which is the top of the axis
		`class="s4" points="0,225 40.8,225 `,
	} {
		require.Contains(t, svg.String(), want)
	}
	require.NotContains(t, svg.String(), contenderNames[libfabricSHM])
}
