package history_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
)

func parseThird(line string) (*history.History, error) {
	h, _, err := history.Parse(strings.NewReader(`{"op":"open","ep":"A"}` + "\n" + `{"op":"open","ep":"B"}` + "\n" + line))
	return h, err
}

func TestAFunctionsNameImpliesItsFlags(t *testing.T) {
	const injected = `{"op":"send","ep":"A","to":"B","len":8,"inject":true,"quiet":true}`
	for line, plain := range map[string]string{
		`{"op":"fi_inject","ep":"A","to":"B","len":8}`:              injected,
		`{"quiet":true,"op":"FI_INJECT","ep":"A","to":"B","len":8}`: injected,
		`{"op":"fi_tinject","ep":"A","to":"B","len":8,"tag":3}`:     `{"op":"send","ep":"A","to":"B","len":8,"tag":3,"inject":true,"quiet":true}`,
		`{"op":"fi_senddata","ep":"A","to":"B","len":8}`:            `{"op":"send","ep":"A","to":"B","len":8}`,
		`{"op":"fi_cancel","ep":"A","ctx":1,"result":"-FI_ENOENT"}`: `{"op":"cancel","ep":"A","ctx":1}`,
	} {
		got, err := parseThird(line)
		require.NoError(t, err, line)
		want, err := parseThird(plain)
		require.NoError(t, err, plain)
		require.Equal(t, want, got, line)
	}
}

func TestAFunctionThatCannotBeMeantIsRefusedByItsCause(t *testing.T) {
	for line, cause := range map[string]string{
		`{"op":"fi_barrier","ep":"A"}`:                               "does not cover",
		`{"op":"fi_atomicvalid","ep":"A"}`:                           "does not cover",
		`{"op":"fi_fabric2"}`:                                        "does not cover",
		`{"op":"fi_xpu_send"}`:                                       "does not cover",
		`{"op":"fi_sned","ep":"A"}`:                                  "unknown",
		`{"op":"fi_inject","ep":"A","to":"B","len":8,"quiet":false}`: `always "inject" and "quiet"`,
		`{"op":"recv","ep":"A","len":8,"result":"-FI_ENOENT"}`:       "only a cancel",
	} {
		_, err := parseThird(line)
		require.ErrorContains(t, err, cause, line)
	}
}
