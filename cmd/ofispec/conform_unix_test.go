//go:build unix

package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConformInterruptedOnADeafWorker(t *testing.T) {
	for phase, script := range map[string]string{
		"hello":  `:`,
		"survey": `echo '{"ofispec_worker":1,"profile":"libfabric","features":["rdm"]}'; read request`,
	} {
		deaf := filepath.Join(t.TempDir(), "deaf")
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			assert.Eventually(t, func() bool { _, err := os.Stat(deaf); return err == nil }, time.Minute, time.Millisecond)
		}()
		worker := shellquote.Join("sh", "-c", script+`; trap '' INT TERM; touch "$0"; sleep 3600`, deaf)
		var stdout, stderr bytes.Buffer
		code := run(ctx, []string{"conform", "--worker", worker, "--watchdog", "1h", "--json", "--out", t.TempDir()},
			strings.NewReader(""), &stdout, &stderr)
		require.Equal(t, 4, code, "%s: %s", phase, &stderr)
		require.Contains(t, stdout.String(), `"verdict":"unknown","reason":"the run was interrupted","findings":[]`, phase)
	}
}
