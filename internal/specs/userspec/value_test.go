package userspec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDifferencesAreTheSmallestParts(t *testing.T) {
	for _, c := range []struct {
		before, after value
		want          []string
	}{
		{`1`, `1`, nil},
		{`"a, <<b"`, `"c]"`, []string{`x = "c]"`}},
		{`{1, 2}`, `{1, 3}`, []string{`x = {1, 3}`}},
		{`<<1>>`, `<<1, 2>>`, []string{`x = <<1, 2>>`}},
		{`<<1>>`, `<<>>`, []string{`x = <<>>`}},
		{`<<"\",", <<>>, 3>>`, `<<"\",", <<{}>>, 4>>`, []string{`x[2] = <<{}>>`, `x[3] = 4`}},
		{`[a |-> [b |-> 1, c |-> 2], d |-> 3]`, `[a |-> [b |-> 1, c |-> 5], d |-> 3]`, []string{`x.a.c = 5`}},
		{`("a b" :> 1 @@ <<1, 2>> :> 2)`, `("a b" :> 0 @@ <<1, 2>> :> 3)`, []string{`x["a b"] = 0`, `x[<<1, 2>>] = 3`}},
	} {
		assert.Equal(t, c.want, differences("x", c.before, c.after))
	}
}
