// Package configfile reads and writes Heddle's YAML files.
package configfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/token"
	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/heddle/heddle/internal/base/lazy"
)

// maxBytes stops the reading of a data file that was named by mistake.
const maxBytes = 4 << 20

// Load fills config from the file at path, over whatever defaults it holds. An
// unknown key is an error.
func Load[Config any](path string, config *Config) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	defer file.Close()
	asUTF8 := transform.NewReader(file, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(asUTF8, maxBytes+1))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case len(text) > maxBytes:
		return fmt.Errorf("%s is larger than %d MiB, the most for a YAML file", path, maxBytes>>20)
	}
	// YAML has all three line ends mean the same, which the library misses within values.
	if err := decode(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), config); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Marshal returns the file that [Load] reads as config.
func Marshal[Config any](config Config) ([]byte, error) {
	return yaml.MarshalWithOptions(config, yaml.IndentSequence(true), yaml.AutoInt(), yaml.CustomMarshaler(quote))
}

var plainWord = lazy.Regexp(`^[\w/][\w/.:@-]*$`)

// quote quotes all but plain words. The library leaves some bare that it cannot read back, such as "? a".
func quote(text string) ([]byte, error) {
	if plainWord().MatchString(text) && !token.IsNeedQuoted(text) {
		return []byte(text), nil
	}
	return strconv.AppendQuote(nil, text), nil
}

// Save writes config to path, whole or not at all.
func Save[Config any](path string, config Config) error {
	data, err := Marshal(config)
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

// ResolveAll is [Resolve] for each of paths, in place.
func ResolveAll(configPath string, paths ...*string) (err error) {
	for _, path := range paths {
		if *path, err = Resolve(configPath, *path); err != nil {
			return fmt.Errorf("%s: %w", configPath, err)
		}
	}
	return nil
}

// Problems collects what is wrong with a configuration, so that all is reported at once.
type Problems []error

// Require adds a problem unless its condition holds.
func (p *Problems) Require(holds bool, format string, args ...any) {
	if !holds {
		*p = append(*p, fmt.Errorf(format, args...))
	}
}
