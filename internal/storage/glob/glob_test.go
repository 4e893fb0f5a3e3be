package glob

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/storage"
)

func TestExpand(t *testing.T) {
	root := filepath.Join(t.TempDir(), "odd[dir]")
	for _, name := range []string{"a/1.txt", "a/2.log", "b/1.txt", "b/c/3.txt", "x[1]", "x1", "y2", "s*r", "\xff.txt"} {
		name = filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, want := range map[string]string{
		"*/*.txt":         "a/1.txt b/1.txt",
		"{a,b/c}/?.txt":   "a/1.txt b/c/3.txt",
		"{a,{a,b}}/1.txt": "a/1.txt b/1.txt",
		"[^x][0-9]":       "y2",
		"x[1]":            "x[1]",
		`s\*r`:            "s*r",
		"*.txt":           "\xff.txt",
		"x1/*":            "",
		"missing/*":       "",
	} {
		p, _ := storage.Parse(filepath.Join(root, pattern))
		matches, err := Expand(t.Context(), storage.Local{}, p)
		var got []string
		for _, m := range matches {
			got = append(got, strings.TrimPrefix(m.Path.Name(), root+"/"))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v, want %q", pattern, got, err, want)
		}
	}
}

func TestSplitList(t *testing.T) {
	if got := SplitList(`a,{b,c}/d,e\,f`); !slices.Equal(got, []string{"a", "{b,c}/d", `e\,f`}) {
		t.Errorf("got %q", got)
	}
}

func FuzzSplitList(f *testing.F) {
	f.Add(`a,{b,{c,d}},\`)
	f.Fuzz(func(t *testing.T, list string) {
		if got := strings.Join(SplitList(list), ","); got != list {
			t.Errorf("%q came back as %q", list, got)
		}
		for _, choice := range alternatives(list, len(list)) {
			if len(choice) >= len(list) {
				t.Errorf("%q has the alternative %q, so expansion need not end", list, choice)
			}
		}
	})
}
