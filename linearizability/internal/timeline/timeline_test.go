package timeline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
)

func TestPageNamesProviderAndVersion(t *testing.T) {
	pageOf := func(provider, version string) string {
		var page strings.Builder
		h := &history.History{Provider: provider, Version: version, Calls: []history.Call{{Op: history.Idle}}}
		require.NoError(t, Write(&page, h, Report{Verdict: "ok"}))
		return page.String()
	}
	require.Contains(t, pageOf("tcp;ofi_rxm", "1.17"), ">Provider tcp;ofi_rxm, libfabric 1.17.<")
	require.Contains(t, pageOf("<i>\x1b", ""), `>Provider &lt;i&gt;\x1b.<`)
	require.NotContains(t, pageOf("", ""), `id="provider"`)
}
