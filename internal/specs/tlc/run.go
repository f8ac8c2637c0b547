package tlc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
)

// Job is one run of TLC.
type Job struct {
	// Files holds modules and configurations.
	Files fs.FS
	// Extra holds generated files by name. They override those in Files.
	Extra map[string]string
	// Module has no extension, and Config has one.
	Module, Config string
	// Workers is the number of threads; zero means one for each core.
	// Only a single worker is sure to find a shortest counterexample.
	Workers int
	// Graph asks for [Result.Graph].
	Graph bool
	// Long gives Java its optimising compiler, which pays after some seconds.
	Long bool
	// Progress, if set, is called when TLC reports its counts.
	Progress func(Stats)
}

const graphFile = "graph.dot"

// Run runs the job in a scratch directory. A broken property is a result; a
// specification that TLC cannot parse or evaluate is an error.
func (t *Tool) Run(ctx context.Context, job Job) (*Result, error) {
	dir, err := os.MkdirTemp("", "ofispec-tlc-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := job.writeFiles(dir); err != nil {
		return nil, err
	}

	cmd := exec.CommandContext(ctx, t.Java, job.arguments(t.Jar, dir)...)
	cmd.Dir = dir
	output := &report{progress: job.Progress, result: Result{Loop: -1}}
	cmd.Stdout, cmd.Stderr = output, output
	err = cmd.Run()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return nil, err
	}
	result, err := output.finish(cmd.ProcessState.ExitCode())
	if err != nil {
		return nil, fmt.Errorf("TLC failed on %s: %w", job.Config, err)
	}
	if job.Graph && result.Outcome == Passed {
		if result.Graph, err = readGraph(filepath.Join(dir, graphFile), result.States); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (job Job) writeFiles(dir string) error {
	if job.Files != nil {
		if err := os.CopyFS(dir, job.Files); err != nil {
			return err
		}
	}
	for name, text := range job.Extra {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (job Job) arguments(jar, dir string) []string {
	workers := job.Workers
	if workers <= 0 {
		workers = runtime.GOMAXPROCS(0)
	}
	args := []string{
		"-XX:+UseParallelGC", "-XX:-UsePerfData", "-Xss16m",
		"-Djava.io.tmpdir=" + dir,                 // TLC unpacks its standard modules there, and runs would race
		"-Duser.language=en", "-Duser.country=US", // its counts are printed by locale
		"-Dtlc2.TLC.progressInterval=2",
	}
	if !job.Long {
		args = append(args, "-XX:TieredStopAtLevel=1")
	}
	args = append(args, "-cp", jar, "tlc2.TLC", "-tool", "-checkpoint", "0",
		// One fixed fingerprint function makes runs repeatable.
		"-fp", "0", "-lncheck", "final",
		"-workers", strconv.Itoa(workers), "-metadir", filepath.Join(dir, "metadir"), "-config", job.Config)
	if job.Graph {
		args = append(args, "-dump", "dot,actionlabels", graphFile)
	}
	return append(args, job.Module)
}
