package repro

import (
	"math"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
)

// pair finds the line of each step that made one of the calls below, and returns the receives that are left.
func pair(steps []scenario.Step, calls []history.Call) (lines []*history.Call, rest []history.Call) {
	calls = slices.Clone(calls)
	for _, step := range steps {
		var line *history.Call
		if step.Is(history.Send, history.Recv, history.Peek, history.Cancel, history.Credits, history.Shutdown, history.Close, history.Crash) {
			i := slices.IndexFunc(calls, func(c history.Call) bool {
				return step.Is(c.Op) && c.Endpoint == step.Endpoint && c.Context == step.Context && c.Len == step.Len &&
					(c.Op != history.Crash || !brokeDown(c))
			})
			if i >= 0 {
				line = new(calls[i])
				calls = slices.Delete(calls, i, i+1)
			}
		}
		lines = append(lines, line)
	}
	return lines, slices.DeleteFunc(calls, func(c history.Call) bool { return c.Op != history.Recv || c.Result == ofi.ErrAgain })
}

// addUnfinished makes up the line of a send that the run was still retrying when the history ended.
func addUnfinished(steps []scenario.Step, lines []*history.Call) {
	next := len(lines)
	for next > 0 && lines[next-1] == nil {
		next--
	}
	for i := next; i < len(steps); i++ {
		if line, ok := steps[i].Line(); ok && steps[i].Is(history.Send) && !hasEnded(steps[i].Endpoint, lines) {
			line.Endpoint, line.Line = steps[i].Endpoint, math.MaxInt
			lines[i] = &line
			return
		}
	}
}

func hasEnded(endpoint ofi.Addr, lines []*history.Call) bool {
	return slices.ContainsFunc(lines, func(c *history.Call) bool {
		return c != nil && c.Endpoint == endpoint && (c.Op == history.Close || c.Op == history.Crash)
	})
}
