package hook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// The C files are in a directory of their own, so that this package needs no cgo.
//
//go:embed src/*.[ch] src/perturb/*.[ch]
var source embed.FS

// libfabric loads the files of its provider path whose names end in -fi.so.
const libraryName = "libofispec-fi.so"

// libfabric unloads its providers at exit, while other threads may still be inside them: hence nodelete.
var (
	compileFlags = []string{"-std=gnu11", "-D_GNU_SOURCE", "-O2", "-g", "-fPIC", "-fvisibility=hidden", "-pthread"}
	linkFlags    = []string{"-shared", "-Wl,-z,nodelete", "-ldl"}
)

// Build returns the path of the hook, which it compiles unless cache already has it. An empty cache means ofispec's directory
// in the user's. The compiler is $CC or cc, with $CFLAGS and what pkg-config says of libfabric.
// Any number of processes may call it at once.
func Build(ctx context.Context, cache string) (library string, err error) {
	return build(ctx, cache, sources("src"))
}

// BuildPerturbing is [Build] for the hook that can also carry out a [Perturbation].
func BuildPerturbing(ctx context.Context, cache string) (library string, err error) {
	return build(ctx, cache, sources("src", "src/perturb"))
}

func sources(dirs ...string) (files []string) {
	for _, dir := range dirs {
		names, _ := fs.Glob(source, dir+"/*.[ch]")
		files = append(files, names...)
	}
	return files
}

func build(ctx context.Context, cache string, files []string) (library string, err error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("recording needs Linux")
	}
	if cache == "" {
		if cache, err = os.UserCacheDir(); err != nil {
			return "", fmt.Errorf("no place to keep the hook: %w", err)
		}
		cache = filepath.Join(cache, "ofispec")
	}
	if cache, err = filepath.Abs(cache); err != nil {
		return "", err
	}
	if strings.Contains(cache, ":") {
		return "", fmt.Errorf("libfabric cannot load the hook from %s, whose name has a colon", cache)
	}
	cc, err := compiler(ctx)
	if err != nil {
		return "", err
	}
	library = filepath.Join(cache, "hook-"+fingerprint(cc, files), libraryName)
	if _, err := os.Stat(library); err == nil {
		return library, nil
	}
	if err := compile(ctx, cc, files, library); err != nil {
		return "", err
	}
	return library, nil
}

// compiler returns the command that compiles C against libfabric's headers.
func compiler(ctx context.Context) ([]string, error) {
	cc, err := shellquote.Split(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	if err != nil {
		return nil, fmt.Errorf("CC: %w", err)
	}
	flags, err := shellquote.Split(os.Getenv("CFLAGS"))
	if err != nil {
		return nil, fmt.Errorf("CFLAGS: %w", err)
	}
	// Without pkg-config, the headers may still be where the compiler looks.
	out, _ := exec.CommandContext(ctx, cmp.Or(os.Getenv("PKG_CONFIG"), "pkg-config"), "--cflags", "libfabric").Output()
	found, _ := shellquote.Split(string(out))
	return slices.Concat(cc, compileFlags, flags, found), nil
}

// fingerprint names a build. The headers are no part of it, since one binary serves every libfabric.
// The C library is, for a home directory that several systems share.
func fingerprint(cc, files []string) string {
	h := sha256.New()
	system, _ := os.ReadFile("/etc/os-release")
	fmt.Fprintf(h, "%q %q %q %q", runtime.GOARCH, system, cc, linkFlags)
	for _, name := range files {
		text, _ := source.ReadFile(name)
		fmt.Fprintf(h, "%q %q", name, text)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:8])
}

// compile builds apart and then renames, so that nobody loads half a library.
func compile(ctx context.Context, cc, files []string, library string) error {
	if _, err := exec.LookPath(cc[0]); err != nil {
		return fmt.Errorf("recording needs a C compiler, and %q was not found: install gcc or clang, or set CC", cc[0])
	}
	if err := os.MkdirAll(filepath.Dir(library), 0o755); err != nil {
		return fmt.Errorf("no place to keep the hook: %w", err)
	}
	work, err := os.MkdirTemp(filepath.Dir(library), "build")
	if err != nil {
		return fmt.Errorf("no place to keep the hook: %w", err)
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, source); err != nil {
		return err
	}
	var units []string
	for _, name := range files {
		if strings.HasSuffix(name, ".c") {
			units = append(units, filepath.Join(work, name))
		}
	}
	built := filepath.Join(work, libraryName)
	out, err := exec.CommandContext(ctx, cc[0], slices.Concat(cc[1:], units, linkFlags, []string{"-o", built})...).CombinedOutput()
	switch {
	case err == nil:
		return os.Rename(built, library)
	case ctx.Err() != nil:
		return ctx.Err()
	case !hasHeader(ctx, cc, "stdio.h"):
		return fmt.Errorf("%s cannot compile C: check CC and CFLAGS, and install the C library's headers (libc6-dev or glibc-devel)\n%s", cc[0], firstLines(out))
	case !hasHeader(ctx, cc, "rdma/fabric.h"):
		return errors.New("recording needs libfabric's headers, and rdma/fabric.h was not found: " +
			"install libfabric-dev (Debian, Ubuntu) or libfabric-devel (Fedora, RHEL, SUSE, conda), or set CFLAGS=-I/path/to/include")
	}
	return fmt.Errorf("%s could not compile the hook, which needs the headers of libfabric 1.17 or later: %w\n%s", cc[0], err, firstLines(out))
}

func hasHeader(ctx context.Context, cc []string, header string) bool {
	cmd := exec.CommandContext(ctx, cc[0], slices.Concat(cc[1:], []string{"-E", "-x", "c", "-"})...)
	cmd.Stdin = strings.NewReader("#include <" + header + ">\n")
	return cmd.Run() == nil
}

func firstLines(out []byte) []byte {
	lines := bytes.Split(bytes.TrimSpace(out), []byte("\n"))
	return bytes.Join(lines[:min(len(lines), 10)], []byte("\n"))
}
