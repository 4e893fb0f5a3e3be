package configfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/base/configfile"
)

type config struct {
	Name  string `yaml:"name"`
	Count int    `yaml:"count"`
}

func load(t *testing.T, content string) (config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded := config{Count: 3}
	err := configfile.Load(path, &loaded)
	return loaded, err
}

func TestLoadKeepsDefaultsHoweverTheFileWasSaved(t *testing.T) {
	for _, content := range []string{
		"name: a\n", "name: a", "\ufeffname: a\r\n", "---\nname: a\n", "name: a\n---\n",
		"\xff\xfen\x00a\x00m\x00e\x00:\x00 \x00a\x00",
	} {
		if got, err := load(t, content); err != nil || got != (config{Name: "a", Count: 3}) {
			t.Errorf("%q: %v, %v", content, got, err)
		}
	}
}

func TestLoadNamesFileAndCause(t *testing.T) {
	for content, want := range map[string]string{
		"name: a\ncuont: 2\n":          `line 2: unknown field "cuont"`,
		"name: a\nname: b\n":           "already defined",
		"count: many\n":                `line 1: expected a whole number, but found "many"`,
		"count: 2.7\n":                 `"2.7"`,
		"{name: a, name: b}":           "already defined",
		"count: # a\n  # b\n  x # c\n": `found "x"`,
		"name: [a]\n":                  "line 1: expected a single value",
		"name: caf\xe9\n":              "UTF-8",
		"name:\n\t- a\n":               `"\t- a"`,
		"name:\u00a0a\ncount: 2\n":     `"name:\u00a0a"`,
		"```yaml\nname: a\n```\n":      "```yaml",
		"# nothing\n":                  "is empty",
		"name: a\n---\ncount: 2\n":     "second document",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "config.yaml") {
			t.Errorf("%q: got %v, want an error with %q", content, err, want)
		}
	}
}

func TestResolve(t *testing.T) {
	for path, want := range map[string]string{"": "", "/keys/a.pem": "/keys/a.pem", "s3://b/k": "s3://b/k", "../a.pem": "/etc/a.pem"} {
		if got, err := configfile.Resolve("/etc/heddle/client.yaml", path); err != nil || got != want {
			t.Errorf("%q: got %q, %v, want %q", path, got, err, want)
		}
	}
}

func TestTextIsReadAsItWasWritten(t *testing.T) {
	for written, want := range map[string]string{
		"1.10": "1.10", "007": "007", "0x1F": "0x1F", "1_000": "1_000", "True": "True", ".inf": ".inf", "2026-01-31": "2026-01-31",
		"cut -d'\t' -f1 # note": "cut -d'\t' -f1", "a\t": "a", "\ta": "a", "|\r\n  a\r\n  \tb\r": "a\n\tb\n", "|\n  a\tb": "a\tb\n",
		"a\tb\n  c": "a\tb c", "&x 1.0": "1.0", `"a\tb"`: "a\tb", "'a\tb'": "a\tb",
	} {
		if got, err := load(t, "name: "+written+"\ncount: \"10\" # ten\n"); err != nil || got != (config{want, 10}) {
			t.Errorf("%q: got %#v, %v, want %q", written, got, err, want)
		}
	}
}

func TestWhatIsSavedLoadsTheSame(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	for _, name := range []string{
		"", "1.10", "null", "~", "yes", "*", "- a", "? a", "a: b", "a #b", "[::1]:7700", "it's", "'a'", `"a"`, `a\b`, `#a\b`,
		" a ", "a\tb", "\ta", "a\nb", "a\n", "é", "---", "<<",
	} {
		var loaded config
		err := errors.Join(configfile.Save(path, config{name, 1}), configfile.Load(path, &loaded))
		if err != nil || loaded != (config{name, 1}) {
			t.Errorf("%q: got %#v, %v", name, loaded, err)
		}
	}
}

func TestOwnKeysWinOverMergedOnes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	text := "- &a {name: a, count: &n 1}\n- &b\n  name: b\n  <<: *a\n- <<: [*b, *a]\n  count: 2 # two\n- {name: d, count: *n}\n"
	var got []config
	err := errors.Join(os.WriteFile(path, []byte(text), 0o600), configfile.Load(path, &got))
	if want := []config{{"a", 1}, {"b", 1}, {"b", 2}, {"d", 1}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}
