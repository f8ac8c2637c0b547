package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExplore(t *testing.T) {
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"close-quiet", 0, "passed; spec and model have the same graph"},
		{"close-quiet --json", 0, `"status":"expected","outcome":"passed","agrees":true`},
		{"close-quiet --set Receives=0 --json", 0, `"agrees":false`},
		{"summed-credits", 0, "3. A's next small send to B is refused: again."},
		{"--list", 0, "shared-error-source"},
		{"summed-credits --set Sends=1 --set Depth=2", 1, "had to break CreditPromise"},
		{"completion --set Levels=", 1, "no state within these bounds shows"},
		{"close --max-states 10", 4, "INCOMPLETE: more than 10 states"},
		{"scale --timeout 1ns", 4, "INCOMPLETE"},
		{"nonesuch", 2, `unknown model "nonesuch"`},
		{"close --set Sends=99", 2, "numbers from 1 to 6"},
		{"close --workers -1", 2, "cannot be negative"},
	} {
		var out bytes.Buffer
		assert.Equal(t, c.code, run(t.Context(), strings.Fields("explore "+c.args), nil, &out, &out), c.args)
		assert.Contains(t, out.String(), c.want, c.args)
	}
}
