//go:build unix

package conform

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeCompiler puts a cc on the PATH that runs one script, and then makes a program of the other.
// Both find a directory of their own in $HERE.
func fakeCompiler(t *testing.T, compiling, running string) (here string) {
	here = t.TempDir()
	cc := "#!/bin/sh\n" + compiling + "\nln -s \"$HERE/program\" \"$5\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(here, "cc"), []byte(cc), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(here, "program"), []byte("#!/bin/sh\n"+running+"\n"), 0o700))
	t.Setenv("HERE", here)
	t.Setenv("PATH", here+":"+os.Getenv("PATH"))
	return here
}

func TestTrialSaysHowOftenItShowed(t *testing.T) {
	const everyOther = `rm "$HERE/flag" && exit 0; touch "$HERE/flag"; echo "got: $LIB"; exit 1`
	for _, c := range []struct{ compiling, running, want string }{
		{`[ "$1 $3" = "-Wall -lfabric" ] || exit 1`, "exit 0", `^showed it in 0 of \d+ runs$`},
		{"", everyOther, `^showed it in (5 of 10|5 of 9|4 of [78]|3 of [56]|2 of [34]) runs$`},
		{"echo 'x.c: fatal error: no rdma/fabric.h'; echo stopped; exit 1", "", `^not run: cc failed .*no rdma/fabric.h$`},
		{"", "echo no such provider; exit 2", `^not run: .*exit status 2.*no such provider$`},
		{"", `[ -e "$HERE/flag" ] && kill -9 $$; touch "$HERE/flag"; exit 1`, `^showed it in 1 of 1 runs; then .*killed`},
	} {
		fakeCompiler(t, c.compiling, c.running)
		result := trial{env: []string{"LIB=the worker's"}, limit: time.Minute}.run(t.Context())
		require.Regexp(t, c.want, result.String())
		if c.running == everyOther {
			require.Equal(t, "the worker's", result.got())
		}
	}
}

func TestTrialWithNoCompiler(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	require.Equal(t, "not run: there is no C compiler, cc, on the PATH", trial{}.run(t.Context()).String())
}

const deaf = `trap '' TERM; touch "$HERE/began"; sleep 3600`

func TestProgramThatOutlastsItsLimitShowsNothing(t *testing.T) {
	fakeCompiler(t, "", deaf)
	require.Regexp(t, "^not run: .*did not end within 50ms", trial{limit: 50 * time.Millisecond}.run(t.Context()).String())
}

func TestInterruptEndsCompilerAndProgram(t *testing.T) {
	for _, scripts := range [][2]string{{deaf, ""}, {"", deaf}} {
		began := filepath.Join(fakeCompiler(t, scripts[0], scripts[1]), "began")
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan *Reproduction)
		go func() { done <- trial{limit: time.Hour}.run(ctx) }()
		require.Eventually(t, func() bool { _, err := os.Stat(began); return err == nil }, time.Minute, time.Millisecond)
		cancel()
		require.Equal(t, "not run: "+interrupted, (<-done).String())
	}
}
