// Command drive puts the oracle or the simulator under load, and prints a verdict
// and the time. It is a process of its own because neither can be interrupted.
//
// Usage: drive observe|answers|strict|libfabric SIZE
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/ofispec/ofispec/linearizability"
	"github.com/ofispec/ofispec/refmodel"
)

// A job returns how many calls it made, and the time that counts.
type job func(size int) (calls int, took time.Duration, err error)

var jobs = map[string]job{
	"observe":   func(size int) (int, time.Duration, error) { return consult(size, false) },
	"answers":   func(size int) (int, time.Duration, error) { return consult(size, true) },
	"strict":    func(size int) (int, time.Duration, error) { return simulate(refmodel.Strict(), size) },
	"libfabric": func(size int) (int, time.Duration, error) { return simulate(refmodel.Libfabric(), size) },
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) != 2 || jobs[args[0]] == nil {
		return fmt.Errorf("want a job and a size, not %q", args)
	}
	size, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	calls, took, err := jobs[args[0]](size)
	verdict, reason := linearizability.OK, ""
	if err != nil {
		verdict, reason = linearizability.Violation, err.Error()
	}
	if errors.Is(err, refmodel.ErrAmbiguous) {
		verdict = linearizability.Unknown
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"verdict": verdict, "reason": reason, "checked": calls, "seconds": took.Seconds()})
}
