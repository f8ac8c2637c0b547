package tlc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Graph is TLC's state graph, without the stuttering steps that it adds for liveness.
type Graph struct {
	States  []State
	Initial []int
	// Edges holds the distinct edges from each state.
	Edges [][]Edge
}

// Edge is a step. TLC names its action but not the action's arguments.
type Edge struct {
	Action string
	To     int
}

const maxDotLine = 64 << 20

// readGraph holds the dump against TLC's own count, lest a cut-off file pass for a graph.
func readGraph(path string, states int) (*Graph, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	graph, err := parseDot(file)
	if err != nil {
		return nil, fmt.Errorf("TLC's graph: %w", err)
	}
	if len(graph.States) != states {
		return nil, fmt.Errorf("TLC counted %d states, but its graph has %d", states, len(graph.States))
	}
	return graph, nil
}

func parseDot(r io.Reader) (*Graph, error) {
	graph := &Graph{}
	indexes := map[int64]int{} // by fingerprint
	index := func(fingerprint int64) int {
		i, known := indexes[fingerprint]
		if !known {
			i = len(graph.States)
			indexes[fingerprint] = i
			graph.States, graph.Edges = append(graph.States, State{}), append(graph.Edges, nil)
		}
		return i
	}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxDotLine)
	for lines.Scan() {
		subject, attributes, _ := strings.Cut(lines.Text(), " [")
		source, target, isEdge := strings.Cut(strings.TrimSuffix(subject, ";"), " -> ")
		from, err := strconv.ParseInt(source, 10, 64)
		if err != nil || strings.HasPrefix(attributes, `style="dashed"`) {
			continue // layout, or stuttering
		}
		label, rest, err := dotLabel(attributes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", subject, err)
		}
		i := index(from)
		if !isEdge {
			graph.States[i].Text = label
			if strings.HasPrefix(rest, ",style = filled") {
				graph.Initial = append(graph.Initial, i)
			}
			continue
		}
		to, err := strconv.ParseInt(target, 10, 64)
		if err != nil {
			return nil, err
		}
		if edge := (Edge{label, index(to)}); !slices.Contains(graph.Edges[i], edge) {
			graph.Edges[i] = append(graph.Edges[i], edge)
		}
	}
	return graph, lines.Err()
}

// dotLabel reads the label that starts a list of attributes, if one does.
func dotLabel(attributes string) (label, rest string, err error) {
	text, found := strings.CutPrefix(attributes, "label=")
	if !found {
		return "", attributes, nil
	}
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil {
		return "", "", err
	}
	label, err = strconv.Unquote(quoted)
	return strings.Clone(label), text[len(quoted):], err
}
