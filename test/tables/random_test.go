//go:build integration

// Package tables checks the table formats against other programs.
package tables

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

var seed = flag.String("seed", "1", "the seed of the random tables")

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v: %.20000s", program, args, err, output)
	}
	return string(output)
}

func tableTools(t *testing.T) (python string) {
	t.Helper()
	python, err := peers.InstallTableTools(t.Context())
	must(t, err)
	return python
}

// A script makes random tables and a Go test with their structs, which reads the
// other programs' files and writes its own. The script then reads those.
func TestRandomTablesAgreeWithOtherPrograms(t *testing.T) {
	t.Parallel()
	const script = "testdata/random/tables.py"
	python, dir := tableTools(t), t.TempDir()
	run(t, python, script, "write", *seed, dir)

	added, err := filepath.Abs("testdata/random/tables_test.go")
	must(t, err)
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {added: filepath.Join(dir, "tables_test.go")}})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o666))
	run(t, "env", "TABLES="+dir, "go", "test", "-count=1", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "./testdata/random")

	path, err := filepath.Abs(script)
	must(t, err)
	harness.New(t).WithBinary(python).MustRun(path, "check", *seed, dir, harness.Binary(t))
}
