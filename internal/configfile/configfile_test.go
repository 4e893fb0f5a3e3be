package configfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/configfile"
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
		"name: a\ncuont: 2\n":      `line 2: unknown key "cuont"`,
		"name: a\nname: b\n":       "already defined",
		"count: many\n":            "`many`",
		"name:\n\t- a\n":           "line 2 is indented with a tab",
		"name:\u00a0a\ncount: 2\n": "line 1 has a no-break space",
		"```yaml\nname: a\n```\n":  "line 1 is a Markdown fence",
		"# nothing\n":              "is empty",
		"name: a\n---\ncount: 2\n": "second document",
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
