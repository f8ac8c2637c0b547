package main

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/internal/calls/tape"
	"github.com/ofispec/ofispec/linearizability"
)

// writePage draws the history, or an excerpt if the whole would be slow to load: the page shows only parts of it anyway.
func (r *checkReport) writePage(ctx context.Context, path string, t *tape.Tape) (err error) {
	const mostActions = 20_000
	title, result := r.File, r.Result
	if r.status() == exitFailed {
		title += ": " + r.headline()
	}
	var h *history.History
	if t.Len() <= mostActions {
		h, err = t.History()
	} else {
		const around = 20
		result.Findings = r.shown()
		h, err = t.Excerpt(r.citedLines(), around, func() bool { return ctx.Err() != nil })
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
