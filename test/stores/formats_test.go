//go:build integration

package stores

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// These readers seek, which on a remote store opens the file anew.
func TestSplitCSVToFoldersOfParquetAndBack(t *testing.T) {
	var in, want strings.Builder
	in.WriteString("id,text\nnone,bad\n")
	for i := range 3000 {
		text := strings.Repeat("1,line\n", i%5) + "end"
		fmt.Fprintf(&in, "%d,\"%s\"\n", i, text)
		fmt.Fprintf(&want, "%d\t%d\n", i, len(text))
	}
	onBoth(t, func(t *testing.T, r remote) {
		s, p := r.in(newSandbox(t)).WithBinary(harness.Build(t, "test/stores/testdata/archive")), r.place(t)
		packed := p.Dir.Join("packed").String()
		s.MustRun("--split-size=16KiB", "--max-bad-records=1", "--side", "folders="+p.Write("folders", []byte("\"k=a\"\n\"k=b\"\n")).String(),
			p.Write("in", []byte(in.String())).String(), packed)
		s.MustRun("--unpack", "--recursive", packed, p.Dir.Join("out").String())
		files := p.Files()
		names := slices.Sorted(maps.Keys(files))
		for _, prefix := range []string{"packed/k=a/part-", "packed/k=b/part-", "packed/_rejected/"} {
			if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
				t.Errorf("nothing starts with %s in %q", prefix, names)
			}
		}
		if got := files["out/part-00000"]; got != want.String() {
			t.Errorf("the rows came back as %d bytes, want %d", len(got), want.Len())
		}
	})
}
