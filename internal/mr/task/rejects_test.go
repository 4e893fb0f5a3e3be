package task

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheManualsRecipeKeepsEachSourcesHeaderFoldersAndBytes(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/writing-jobs.md")
	if err != nil {
		t.Fatal(err)
	}
	var list bytes.Buffer
	for _, r := range []BadRecord{
		{File: "s3://b/_t/d=1/a.csv.gz", Header: "a,\xff", Record: "Zo\xeb,1"},
		{File: "/t/d=2/a.csv", Header: "b,a", Record: "2,x"},
		{File: "/t/d=2/a.csv", Header: "b,a", Record: "3,y"},
	} {
		if err := json.NewEncoder(&list).Encode(r.withExactBytes()); err != nil {
			t.Fatal(err)
		}
	}
	recipe := exec.CommandContext(t.Context(), "python3", "-c", string(regexp.MustCompile("import base64[^`]*").Find(manual)))
	recipe.Dir, recipe.Stdin = t.TempDir(), &list
	if output, err := recipe.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for folder, want := range map[string]string{"d=1": "a,\xff\nZo\xeb,1\n", "d=2": "b,a\n2,x\n3,y\n"} {
		names, _ := filepath.Glob(filepath.Join(recipe.Dir, "mend", folder, "*"))
		if len(names) != 1 {
			t.Fatalf("%s has %q", folder, names)
		}
		if got, err := os.ReadFile(names[0]); string(got) != want {
			t.Errorf("%s has %q, want %q: %v", folder, got, want, err)
		}
	}
}
