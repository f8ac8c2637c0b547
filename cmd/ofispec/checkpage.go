package main

import (
	"bytes"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/linearizability"
)

// writePage draws the history, or an excerpt if the whole would pass the memory limit.
func (r *checkReport) writePage(path string, t *tape.Tape, memoryLimit int64) (err error) {
	title, result := r.File, r.Result
	var h *history.History
	if fitsInMemory(t, memoryLimit) {
		h, err = t.History()
	} else {
		const around = 20
		h, err = t.Excerpt(r.citedLines(), around)
		title += fmt.Sprintf(" (an excerpt of its %s calls)", humanize.Comma(int64(t.Calls())))
		// The page would set the calls that were checked against those of the excerpt.
		if result.Reason != "" {
			title, result.Reason = title+": "+result.Reason, ""
		}
	}
	if err != nil {
		return err
	}
	var page bytes.Buffer
	if err := linearizability.WriteHTML(&page, title, h, result); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o666)
}
