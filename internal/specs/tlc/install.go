package tlc

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

// Release is a published jar.
type Release struct {
	URL, SHA256 string
}

// Pinned is the release that `ofispec tlc --install` fetches.
var Pinned = Release{
	URL:    "https://github.com/tlaplus/tlaplus/releases/download/v1.7.4/tla2tools.jar",
	SHA256: "936a262061c914694dfd669a543be24573c45d5aa0ff20a8b96b23d01e050e88",
}

// maxJarSize is far above any release, and stops an endless reply.
const maxJarSize = 32 << 20

// Install downloads the release to path. It replaces what is there only with a
// whole file that has the right hash.
func (r Release) Install(ctx context.Context, path string) error {
	jar, err := r.download(ctx)
	if err != nil {
		return fmt.Errorf("download %s: %w", r.URL, err)
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(jar)); sum != r.SHA256 {
		return fmt.Errorf("%s has SHA-256 %s, not %s; nothing was installed", r.URL, sum, r.SHA256)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	part, err := os.CreateTemp(filepath.Dir(path), "download-*")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	_, err = part.Write(jar)
	if err := errors.Join(err, part.Close()); err != nil {
		return err
	}
	return os.Rename(part.Name(), path)
}

func (r Release) download(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %q", response.Status)
	}
	jar, err := io.ReadAll(io.LimitReader(response.Body, maxJarSize+1))
	if len(jar) > maxJarSize {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxJarSize>>20)
	}
	return jar, err
}
