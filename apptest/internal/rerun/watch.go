package rerun

import (
	"bufio"
	"context"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"testing/iotest"
)

// Watch has this binary run as a watcher if this process crashes. The setting env should make it call [Await].
func Watch(env string) (stop func(), err error) {
	r, w, err := narrowPipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	defer w.Close()
	// If the watcher is not recognised, it must at least run no test.
	cmd := command(context.Background(), onCrash(executable, "-test.run=^$"), env)
	cmd.Stdin, cmd.Stderr = r, os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	_ = debug.SetCrashOutput(w, debug.CrashOptions{}) // if that fails, the watcher just ends
	return func() {
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

// Await ends the watcher when the watched process ends. If that crashes, it prints what explain
// makes of the heading of the goroutine at fault.
//
// Go test may not wait for a watcher, but it does for the test. So the rest of the trace is left
// unread meanwhile, which keeps the dying process from finishing it.
func Await(explain func(goroutine string) string) {
	var text string
	for trace := bufio.NewReader(iotest.OneByteReader(os.Stdin)); ; {
		line, err := trace.ReadString('\n')
		if err != nil {
			break
		}
		if strings.HasPrefix(line, "goroutine ") && strings.HasSuffix(line, "]:\n") {
			text = explain(line)
			break
		}
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	_, _ = os.Stderr.WriteString(text)
	os.Exit(1)
}
