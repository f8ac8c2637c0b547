package transport

import "time"

// Options says what to run.
type Options struct {
	// Self is the command that leads to Serve with --job, and to RunIsolated with --isolated.
	Self   []string
	Rounds int
	// Only names the heats to run. If it is empty, all are.
	Only []string
	// Sweep measures ping-pong at every size, for [Report.WritePlot], in place of the heats.
	Sweep bool
	// Duration is the length of one measurement.
	Duration                time.Duration
	FiPingpong, UCXPerftest string
	LibfabricLib            string
}
