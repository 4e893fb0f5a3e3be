// Package conf reads Hadoop's *-site.xml files as Hadoop does, with
// final properties, XInclude and ${...} references.
//
// It knows none of Hadoop's defaults and none of its renamed properties.
package conf

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
)

// A Site is one of the files in Hadoop's configuration directory.
type Site string

// The site files.
const (
	Core   Site = "core-site.xml"
	HDFS   Site = "hdfs-site.xml"
	Mapred Site = "mapred-site.xml"
	YARN   Site = "yarn-site.xml"
)

// A Config is a set of properties. It may be read, but not changed, from
// several goroutines at once.
type Config struct {
	getenv func(string) string
	values map[string]string
	final  map[string]bool
}

// New returns an empty Config whose ${env.NAME} references go to getenv.
func New(getenv func(string) string) *Config {
	return &Config{getenv: getenv, values: map[string]string{}, final: map[string]bool{}}
}

// Load reads the given site files, in order, from HADOOP_CONF_DIR or else from
// etc/hadoop in HADOOP_HOME. A missing file is skipped, and with neither
// variable the Config is empty.
func Load(getenv func(string) string, sites ...Site) (*Config, error) {
	c := New(getenv)
	dir := getenv("HADOOP_CONF_DIR")
	switch home := getenv("HADOOP_HOME"); {
	case dir != "":
		if _, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("HADOOP_CONF_DIR: %w", err)
		}
	case home != "":
		dir = filepath.Join(home, "etc", "hadoop")
	default:
		return c, nil
	}
	for _, site := range sites {
		name := filepath.Join(dir, string(site))
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := c.AddFile(name); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// AddFile reads one more file, as Hadoop's -conf option does. Its properties
// replace earlier ones that are not final.
func (c *Config) AddFile(name string) error {
	properties, err := readFile(name, nil)
	if err != nil {
		return err
	}
	for _, p := range properties {
		// Hadoop takes an empty value for none, but still lets it be final.
		if p.Value != "" && !c.final[p.Name] {
			c.values[p.Name] = p.Value
		}
		if p.Final {
			c.final[p.Name] = true
		}
	}
	return nil
}

// Set gives a property a value, as Hadoop's -D option does: even a final one.
func (c *Config) Set(name, value string) { c.values[name] = value }

// Names returns the names of all properties, sorted.
func (c *Config) Names() []string { return slices.Sorted(maps.Keys(c.values)) }

// Lookup returns a property's value, with its references expanded and its white
// space kept.
func (c *Config) Lookup(name string) (value string, ok bool) {
	value, ok = c.values[name]
	return c.Expand(value), ok
}

// Get returns a property's value, expanded and trimmed, or "" if it has none.
func (c *Config) Get(name string) string {
	value, _ := c.Lookup(name)
	return strings.TrimSpace(value)
}

// List returns the items of a comma-separated property, trimmed.
func (c *Config) List(name string) []string {
	var items []string
	for item := range strings.SplitSeq(c.Get(name), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

var (
	knownName   = lazy.Regexp(`^(mapreduce|mapred|stream|map|io|fs|dfs)\.`)
	secretName  = lazy.Regexp(`(?i)secret|passw|token|credential|auth|[._-]key$|\.key\.[^f]|env|opts|streamprocessor`)
	secretValue = lazy.Regexp(`://[^/]*@|[?=]`)
)

// Shown returns a property's value, or a mask if it may be a secret. A property
// that Hadoop does not define may hold anything.
func Shown(name, value string) string {
	if !knownName().MatchString(name) || secretName().MatchString(name) || secretValue().MatchString(value) {
		return "(not shown)"
	}
	return value
}
