//go:build libfabric

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

func helloOf(t *testing.T, provider string, flags ...string) (hello worker.Hello) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"--provider", provider}, flags...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, &hello))
	return hello
}

func TestHello(t *testing.T) {
	h := helloOf(t, "tcp;ofi_rxm")
	require.True(t, h.Has(worker.FeaturePeek, worker.FeatureThreads, worker.FeatureBlocking), "wake is tested beside peek")
	require.False(t, h.Has(worker.FeatureLevelMatch) || h.TaggedOnly)
	require.True(t, h.Has(worker.FeatureRMA, worker.FeatureAtomics, worker.FeatureData, worker.FeatureReserve, worker.CountFeature(ofi.CountWrite)))
	require.False(t, h.Has(worker.FeatureFence) || h.Has(worker.FeatureRegionCounters) || h.Has(worker.CountFeature(ofi.CountRemoteWrite)))
	require.Subset(t, h.Settings, map[string]string{"node": "127.0.0.1", "wait_obj": "FI_WAIT_UNSPEC", "FI_OFI_RXM_MSG_RX_SIZE": "128"})

	h = helloOf(t, "tcp;ofi_rxm", "--threads=false", "--bind", "", "--register", "--setopt", "before")
	require.False(t, h.Has(worker.FeatureThreads) || h.Has(worker.FeatureBlocking))
	require.NotContains(t, h.Settings, "node")
	require.Subset(t, h.Settings, map[string]string{"wait_obj": "FI_WAIT_NONE", "rdm.mr_mode": "FI_MR_LOCAL", "fi_setopt": "before fi_enable"})

	h = helloOf(t, "strict", "--domain", "nic1", "--threads")
	require.True(t, h.TaggedOnly && h.Has(worker.FeatureLevelMatch, worker.FeatureThreads))
	require.False(t, h.Has(worker.FeatureBlocking), "it has no wait object")
	require.Subset(t, h.Settings, map[string]string{"domain": "nic1", "rdm.mr_mode": "FI_MR_LOCAL | FI_MR_PROV_KEY | FI_MR_ENDPOINT"})
}
