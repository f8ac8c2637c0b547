package contract

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANameIsQuotedIfItCouldPassForProse(t *testing.T) {
	for name, want := range map[string]string{
		"A": "A", "rank 0": "rank 0", "rank 12/2": "rank 12/2",
		"": `""`, "A ": `"A "`, " 1": `" 1"`, "the provider": `"the provider"`, "A 1 and 2": `"A 1 and 2"`, "\x1b[2J 1": `"\x1b[2J 1"`,
	} {
		assert.Equal(t, want, plain(name))
	}
}
