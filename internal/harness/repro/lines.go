package repro

import (
	"math"
	"slices"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/harness/scenario"
	"github.com/ofispec/ofispec/ofi"
)

// pair finds the line of each step that made a call, and returns the receives that are left.
func pair(steps []scenario.Step, calls []history.Call) (lines []*history.Call, rest []history.Call) {
	calls = slices.Clone(calls)
	for _, step := range steps {
		var line *history.Call
		if i := slices.IndexFunc(calls, func(c history.Call) bool { return isLineOf(step, c, calls) }); i >= 0 {
			line = new(calls[i])
			calls = slices.Delete(calls, i, i+1)
		}
		lines = append(lines, line)
	}
	return lines, slices.DeleteFunc(calls, func(c history.Call) bool { return c.Op != history.Recv || c.Result == ofi.ErrAgain })
}

func isLineOf(step scenario.Step, c history.Call, calls []history.Call) bool {
	switch {
	case !step.Is(c.Op) || step.Is(history.Idle, history.Read, history.Events, history.Wait, history.Unfilled):
		return false
	case step.Is(history.Insert, history.Remove):
		return c.AV == string(step.Endpoint) && c.Peer == step.To
	case c.Endpoint != step.Endpoint || c.Context != step.Context:
		return false
	case step.Accesses(): // a history keeps a put's first refusal, even if a retry was accepted
		return c.Result != ofi.ErrAgain || !slices.ContainsFunc(calls, func(retry history.Call) bool {
			return retry.Op == c.Op && retry.Endpoint == c.Endpoint && retry.Context == c.Context && retry.Result == ofi.OK
		})
	case c.OneSided != nil:
		return c.OneSided.Region == step.Region && c.OneSided.Counter == step.Counter
	}
	return c.Len == step.Len && (c.Op != history.Crash || !brokeDown(c))
}

// addUnfinished makes up the line of a transfer that the run was still retrying when the history ended.
func addUnfinished(steps []scenario.Step, lines []*history.Call) {
	next := len(lines)
	for next > 0 && lines[next-1] == nil {
		next--
	}
	for i := next; i < len(steps); i++ {
		if line, ok := steps[i].Line(); ok && steps[i].Transfers() && !hasEnded(steps[i].Endpoint, lines) {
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
