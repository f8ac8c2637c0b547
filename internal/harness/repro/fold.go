package repro

import (
	"regexp"
	"strings"
)

// chances are the library's tests for what only some scenarios do, each with
// the condition under which it can be true.
var chances = []struct{ condition, test string }{
	{"CANCELS", `\w+->canceled`},
	{"LEAVES", `\w+(?:->\w+)*->gone`},
	{"SHUTS", `\w+(?:->\w+)*->shut`},
	{"MULTI", `\w+(?:->\w+)*->multi`},
	{"QUIET", `\w+(?:->\w+)*->quiet|has_quiet_send\([^()]*\)`},
	{"OVERLONG", `too_long\(\w+\)|disabled\(\w+\)`},
	{"DROPS", `may_drop\(\)`},
	{"LOSES", `may_lose\(\w+\)`},
}

// neutral has the places where a false test, T, decides nothing: beside ||, or negated beside &&.
var neutral = []string{
	`\s+\|\|\s+T([;)]|\s+\|\|)`,
	`(\(|= |return )T\s+\|\|\s+`,
	`\s+&&\s+!T([;)]|\s+&&|\s+\|\|)`,
	`(\(|= |return |\|\|\s+)!T\s+&&\s+`,
}

// folder returns a function that takes out the tests that cannot be true in
// this program, which then needs none of their helpers.
func folder(holds conditions) func(code string) string {
	never := []string{"false"}
	for _, chance := range chances {
		never = append(never, when(!holds[chance.condition], chance.test)...)
	}
	places := regexp.MustCompile(strings.ReplaceAll(strings.Join(neutral, "|"), "T", "(?:"+strings.Join(never, "|")+")"))
	return func(code string) string {
		statements := strings.SplitAfter(code, ";")
		for i, statement := range statements {
			for before := ""; statement != before && (strings.Contains(statement, "||") || strings.Contains(statement, "&&")); {
				before, statement = statement, places.ReplaceAllString(statement, "$1$2$3$4")
			}
			statements[i] = statement
		}
		return strings.Join(statements, "")
	}
}
