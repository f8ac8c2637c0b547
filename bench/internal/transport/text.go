package transport

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
)

// WriteText prints the report as a table. The heap's ratios lead, since the peers send from ordinary buffers too.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range []section{heapRatios, sharedRatios, absolutes} {
		var rows string
		for _, f := range r.Figures {
			if f.Section == s {
				rows += f.row()
			}
		}
		if rows != "" {
			fmt.Fprintf(table, "%s\tmedian of %d\tmin\tmax\tnear (rounds)\tfar (rounds)\n%s\n", s, r.Rounds, rows)
		}
	}
	fmt.Fprintln(table, method)
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		fmt.Fprintf(table, "Compared with %s %s.\n", name, r.Versions[name])
	}
	for _, missing := range r.Missing {
		fmt.Fprintf(table, "Missing %s.\n", missing)
	}
	if r.Unsettled > 0 {
		fmt.Fprintf(table, "The cache line's latency would not hold still for %d of the comparisons.\n", r.Unsettled)
	}
	return table.Flush()
}

// row returns a line of the table, or nothing if the figure's peer is missing.
func (f figure) row() string {
	all := f.all()
	if len(all) == 0 {
		return ""
	}
	row := fmt.Sprintf("%s\t%.2f\t%.2f\t%.2f", f.Key, median(all), slices.Min(all), slices.Max(all))
	for _, p := range settledPlacements {
		if samples := f.Samples[p]; len(samples) > 0 {
			row += fmt.Sprintf("\t%.2f (%d)", median(samples), len(samples))
		} else {
			row += "\t-"
		}
	}
	return row + "\n"
}
