// Package tlc runs the TLC model checker and reads what it prints.
package tlc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// JarVariable is the environment variable that names the jar.
const JarVariable = "TLA2TOOLS_JAR"

// ErrMissing says that Java or TLC is not installed.
var ErrMissing = errors.New("TLC cannot run")

// Tool is an installed TLC.
type Tool struct {
	Java, Jar string
}

// Find locates Java, and the jar: the one given, else the one that
// [JarVariable] names, else the one in the user's cache.
func Find(jar string) (*Tool, error) {
	jar, jarErr := findJar(cmp.Or(jar, os.Getenv(JarVariable)))
	java, javaErr := exec.LookPath("java")
	if javaErr != nil {
		javaErr = fmt.Errorf("%w: no java on the PATH; install Java 11 or later (on Debian: apt install default-jre-headless)", ErrMissing)
	}
	if err := errors.Join(jarErr, javaErr); err != nil {
		return nil, err
	}
	return &Tool{Java: java, Jar: jar}, nil
}

// findJar treats a named jar that is absent as a mistake, not as [ErrMissing],
// so that tests do not skip over a misspelt path.
func findJar(named string) (string, error) {
	if named != "" {
		if _, err := os.Stat(named); err != nil {
			return "", fmt.Errorf("cannot use the jar: %w", err)
		}
		return filepath.Abs(named)
	}
	cached, err := CachedJar()
	if err == nil {
		_, err = os.Stat(cached)
	}
	if err != nil {
		return "", fmt.Errorf("%w: no tla2tools.jar (%w); run `ofispec tlc --install`, or name one with --jar or %s", ErrMissing, err, JarVariable)
	}
	return cached, nil
}

// CachedJar returns the jar's place in the user's cache directory.
func CachedJar() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "ofispec", "tla2tools.jar"), err
}
