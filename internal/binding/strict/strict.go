// Package strict builds a libfabric provider for tests, named "strict", that
// makes the demands of real hardware and aborts when one is not met. See src/strict.c.
package strict

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed src/strict.c
var source []byte

// Run calls tests with the provider where libfabric will find it, in this
// process and its children. libfabric looks only once, so call it from TestMain.
func Run(tests func() int) int {
	dir, err := os.MkdirTemp("", "ofispec-strict-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = errors.Join(build(filepath.Join(dir, "libstrict-fi.so")), os.Setenv("FI_PROVIDER_PATH", dir))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building the provider strict:", err)
		return 1
	}
	return tests()
}

func build(library string) error {
	flags, err := exec.Command("pkg-config", "--cflags", "--libs", "libfabric").Output()
	if err != nil {
		return err
	}
	cc := exec.Command("cc", append([]string{"-shared", "-fPIC", "-o", library, "-xc", "-"}, strings.Fields(string(flags))...)...)
	cc.Stdin, cc.Stderr = bytes.NewReader(source), os.Stderr
	return cc.Run()
}
