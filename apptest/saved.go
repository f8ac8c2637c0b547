package apptest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ofispec/ofispec/apptest/internal/play"
)

// savedFailure is the stored form of a run: its hostile choices. All others are friendly.
type savedFailure struct {
	Version int `json:"apptest"`
	// Failure is the headline of its report.
	Failure string `json:"failure"`
	// Fatal is [play.Outcome.Fatal]: it must be tried in another process.
	Fatal   bool          `json:"fatal,omitempty"`
	Choices []play.Choice `json:"choices"`
}

const savedVersion = 1

var unportable = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// savedPath gives each test a file, with a name that any system can hold.
func savedPath(test string) string {
	const longest = 100
	name := unportable.ReplaceAllString(test, "_")
	if name != test || len(name) > longest {
		name = fmt.Sprintf("%.*s-%08x", longest, name, crc32.ChecksumIEEE([]byte(test)))
	}
	return filepath.Join("testdata", "apptest", name+".json")
}

func save(path string, failure *play.Outcome) error {
	text, err := json.MarshalIndent(savedFailure{savedVersion, failure.Headline, failure.Fatal, append([]play.Choice{}, failure.Choices...)}, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, append(text, '\n'))
}

func writeFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}

// load returns nil if nothing is saved.
func load(path string) (saved *savedFailure, err error) {
	text, err := os.ReadFile(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		saved, err = parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("apptest: cannot read the saved failure %s: %w; restore it or delete it", path, err)
	}
	return saved, nil
}

func parse(text []byte) (*savedFailure, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	// The version comes first, since another may have other fields.
	var header struct {
		Version int `json:"apptest"`
	}
	switch err := json.Unmarshal(text, &header); {
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case header.Version > savedVersion:
		return nil, fmt.Errorf("it has version %d, which needs a newer ofispec", header.Version)
	case header.Version < 1:
		return nil, errors.New(`it has no version under "apptest"`)
	}
	var saved savedFailure
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&saved); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if saved.Choices == nil {
		return nil, errors.New(`it has no "choices"`)
	}
	for i, c := range saved.Choices {
		if c.Topic == 0 || c.Pick < 1 || min(c.Who, c.Item, c.Nth) < 0 {
			return nil, fmt.Errorf("choice %d lacks a topic or a pick, or has a negative number", i+1)
		}
	}
	return &saved, nil
}
