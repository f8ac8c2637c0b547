package explore

import "github.com/ofispec/ofispec/spec"

// Scale is Completion.tla with no step names, so that TLC and the explorer count
// the same states. It is for large bounds, and runs only when asked for by name.
var Scale = spec.Model{Name: "scale", Module: "Completion", Config: "Completion.cfg"}

func scale(d *driver) {
	completion(d)
}
