package userspec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ofispec/ofispec/internal/printable"
)

// Extension ends the name of a module's file.
const Extension = ".tla"

// Spec is a module with its configuration, and the modules beside it that it needs.
type Spec struct {
	path, configPath string
	module           string
	config           string
	// modules holds their text by file name.
	modules map[string]string
}

const sampleConfig = `
  SPECIFICATION Spec
  CONSTANTS
    Profile   = "libfabric"
    Endpoints = {"client", "server"}`

var (
	comment      = regexp.MustCompile(`(?s)\(\*.*?\*\)|\\\*[^\n]*`)
	moduleHeader = regexp.MustCompile(`-{4,}\s*MODULE\s+(\w+)`)
	importClause = regexp.MustCompile(`\b(?:EXTENDS|INSTANCE)\s+(\w+(?:\s*,\s*\w+)*)`)
	providerStep = regexp.MustCompile(`\bProvider(Steps)?\b`)
	word         = regexp.MustCompile(`\w+`)
)

// Load reads the module at path. An empty configPath means the .cfg file beside it.
func Load(path, configPath string) (*Spec, error) {
	stem := strings.TrimSuffix(path, Extension)
	s := &Spec{path: path, configPath: cmp.Or(configPath, stem+".cfg"), module: filepath.Base(stem), modules: map[string]string{}}
	if err := s.readModule(path); err != nil {
		return nil, err
	}
	if s.forgetsProvider() {
		return nil, fmt.Errorf("%s uses Fabric but not Provider, so no message would move. Add to Next: \\/ (Provider /\\ UNCHANGED <<your variables>>)",
			printable.Text(path))
	}
	var err error
	if s.config, err = readText(s.configPath); errors.Is(err, fs.ErrNotExist) && configPath == "" {
		return nil, fmt.Errorf("%s has no configuration. Name one with --config, or write %s, such as:\n%s",
			printable.Text(path), printable.Text(s.configPath), sampleConfig)
	}
	return s, err
}

// readModule reads a module, and those that it names and that lie beside it.
// The rest are ours or standard, or else TLC will miss them.
func (s *Spec) readModule(path string) error {
	dir, file := filepath.Split(path)
	if _, done := s.modules[file]; done {
		return nil
	}
	text, err := readText(path)
	if err != nil {
		return err
	}
	switch header := moduleHeader.FindStringSubmatch(text); {
	case header == nil:
		return fmt.Errorf("%s is not a TLA+ module: it has no line such as ---- MODULE Name ----", printable.Text(path))
	case header[1]+Extension != file:
		return fmt.Errorf("%s holds the module %s, so TLC needs it to be named %[2]s%s", printable.Text(path), header[1], Extension)
	}
	s.modules[file] = text
	for _, name := range imports(text) {
		if err := s.readModule(dir + name + Extension); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// imports returns the modules that the text extends or instantiates.
func imports(text string) (names []string) {
	for _, clause := range importClause.FindAllStringSubmatch(comment.ReplaceAllString(text, " "), -1) {
		names = append(names, word.FindAllString(clause[1], -1)...)
	}
	return names
}

// forgetsProvider spots a spec whose invariants would hold only because nothing is ever received.
func (s *Spec) forgetsProvider() bool {
	usesFabric := false
	for file, text := range s.modules {
		if file == "Fabric"+Extension || providerStep.MatchString(comment.ReplaceAllString(text, " ")) {
			return false
		}
		usesFabric = usesFabric || slices.Contains(imports(text), "Fabric")
	}
	return usesFabric
}

// readText undoes what an editor on Windows may do: a byte order mark, UTF-16, and CRLF.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot read %s: %w", printable.Text(path), failure.Err)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}
