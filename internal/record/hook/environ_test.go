package hook

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEnvironKeepsWhatIsSet(t *testing.T) {
	s := Settings{Library: "lib/libofispec-fi.so", Dir: "/out", Payloads: NoPayloads}
	set := map[string]string{}
	getenv := func(name string) string { return set[name] }
	assert.Equal(t, []string{"FI_HOOK=ofispec", "FI_PROVIDER_PATH=lib", "OFISPEC_RECORD_DIR=/out", "OFISPEC_RECORD_PAYLOADS=none", "OFISPEC_RECORD_NO_STORES=0"}, s.Environ(getenv))
	set["FI_HOOK"], set["FI_PROVIDER_PATH"] = "ofispec;perf", "/opt/providers"
	assert.Equal(t, []string{"FI_HOOK=ofispec;perf", "FI_PROVIDER_PATH=/opt/providers:lib"}, s.Environ(getenv)[:2])
}
