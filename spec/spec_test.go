package spec

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(Files(), name)
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestEachProtocolIsShortAndStandsAlone(t *testing.T) {
	for _, module := range []string{
		"Completion", "Close", "Shutdown", "Credits", "MultiRecv", "Matching", "Reserve", "Queues", "Addresses", "Hazards",
		"Puts", "Regions", "Order", "Atomics", "Counters",
	} {
		text := read(t, module+".tla")
		require.LessOrEqual(t, strings.Count(text, "\n"), 250, module)
		require.NotContains(t, text, "INSTANCE", module)
		extended := strings.Split(regexp.MustCompile(`(?m)^EXTENDS (.*)$`).FindStringSubmatch(text)[1], ", ")
		require.Subset(t, []string{"Naturals", "Integers", "Sequences", "FiniteSets"}, extended, module)
	}
}

func TestEachConfigurationGivesItsOwnCommand(t *testing.T) {
	for _, m := range Models() {
		command := `\* java -jar tla2tools.jar `
		if m.Config != m.Module+".cfg" {
			command += "-config " + m.Config + " "
		}
		require.Equal(t, command+m.Module, strings.Split(read(t, m.Config), "\n")[1])
	}
}
