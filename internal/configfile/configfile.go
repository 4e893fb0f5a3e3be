// Package configfile reads and writes Heddle's YAML files.
package configfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"
)

// Load fills config from the file at path, over whatever defaults it holds. An
// unknown key is an error.
func Load[Config any](path string, config *Config) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	var read strings.Builder
	decoder := yaml.NewDecoder(io.TeeReader(file, &read))
	decoder.KnownFields(true)
	err = decoder.Decode(config)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is empty", path)
	}
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		return fmt.Errorf("%s: %s", path, reword(strings.Join(mismatch.Errors, "\n  ")))
	}
	if err != nil {
		return fmt.Errorf("%s: %w%s", path, err, likelyCause(read.String()))
	}
	var rest *yaml.Node
	if err := decoder.Decode(&rest); rest != nil || err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s has a second document, after a line of ---; join the two", path)
	}
	return nil
}

// likelyCause names what a pasted text often brings along, and an editor does not show.
func likelyCause(text string) string {
	for i, line := range strings.Split(text, "\n") {
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("; line %d is indented with a tab, where YAML needs spaces", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; line %d is a Markdown fence", i+1)
		}
	}
	return ""
}

// Save writes config to path, whole or not at all.
func Save[Config any](path string, config Config) error {
	data, err := yaml.Marshal(config)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return renameio.WriteFile(path, data, 0o600)
}

// Resolve makes a path that stands in the file at configPath independent of the
// working directory: a relative one starts from the file's folder. Empty paths
// and URLs stay as they are.
func Resolve(configPath, path string) (string, error) {
	if path == "" || filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path, nil
	}
	return filepath.Abs(filepath.Join(filepath.Dir(configPath), path))
}
