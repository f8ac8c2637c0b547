package transport

import (
	"encoding/json"
	"io"
	"slices"
)

// WriteJSON prints one object, with each figure's median under its key, or null if it has no sample.
// The objects near and far have the same keys, and their rounds say how many samples each key has.
func (r *Report) WriteJSON(w io.Writer) error {
	object, _ := r.medians(figure.all)
	object["rounds"], object["unsettled"], object["method"] = r.Rounds, r.Unsettled, method
	object["versions"], object["missing"] = r.Versions, append([]string{}, r.Missing...)
	for _, p := range settledPlacements {
		part, rounds := r.medians(func(f figure) []float64 { return f.Samples[p] })
		part["rounds"], object[string(p)] = rounds, part
	}
	return json.NewEncoder(w).Encode(object)
}

// medians summarizes the chosen samples of each figure, and counts them.
func (r *Report) medians(choose func(figure) []float64) (object map[string]any, counts map[string]int) {
	ranges := map[string][2]float64{}
	object, counts = map[string]any{"ranges": ranges}, map[string]int{}
	for _, f := range r.Figures {
		samples := choose(f)
		object[f.Key], counts[f.Key] = nil, len(samples)
		if len(samples) > 0 {
			object[f.Key], ranges[f.Key] = median(samples), [2]float64{slices.Min(samples), slices.Max(samples)}
		}
	}
	return object, counts
}
