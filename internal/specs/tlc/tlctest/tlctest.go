// Package tlctest gives tests the installed TLC.
package tlctest

import (
	"errors"
	"testing"

	"github.com/ofispec/ofispec/internal/specs/tlc"
)

// Tool returns TLC, or skips the test if Java or the jar is not installed.
func Tool(t testing.TB) *tlc.Tool {
	t.Helper()
	tool, err := tlc.Find("")
	if errors.Is(err, tlc.ErrMissing) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tool
}
