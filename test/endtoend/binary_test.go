package endtoend

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestAnotherBinaryIsShippedWhenAskedFor(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	own, err := os.ReadFile(c.Binary)
	if err != nil {
		t.Fatal(err)
	}
	store := filepath.Join(c.DevDir, "store", "files")
	c.Write("in", "a\n")
	for name, line := range map[string]func(binary string) []string{
		"job": func(binary string) []string { return []string{"mr", "sort", "--binary", binary, "in", "out"} },
		"run": func(binary string) []string { return shell(c.Sandbox, "true", "--binary", binary) },
	} {
		assertEnd(t, c.Run(line("in")...), 2, "--binary: ", "give a build of heddle")

		// Bytes after its end make the same program a file that can be told apart.
		other := string(own) + name
		c.MustRun(line(c.Write(name, other))...)
		if !slices.ContainsFunc(c.Files(store), func(file string) bool { return c.Read(filepath.Join(store, file)) == other }) {
			t.Errorf("the %s did not ship the binary that it was given", name)
		}
	}
}
