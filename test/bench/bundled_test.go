//go:build bench

package bench

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/harness"
	"github.com/heddle/heddle/test/peers"
)

// heddle runs a bundled job on the embedded cluster, from a cold start. The
// first contender waits for the disk as a job does, and the second, like the
// peers, does not.
func heddle(s *harness.Sandbox, job string, digest func() string) []contender {
	return []contender{
		{"Heddle", func() { s.MustRun("mr", job, "in", "out") }, digest},
		{"Heddle with --skip-sync", func() { s.MustRun("mr", job, "--skip-sync", "in", "out") }, digest},
	}
}

func TestSortAgainstGNUSort(t *testing.T) {
	s := harness.New(t)
	if err := peers.WriteSortInput(s.Path("in"), 10_000_000); err != nil {
		t.Fatal(err)
	}
	gnu := contender{
		name: "GNU sort",
		run: func() {
			s.WithBinary("sort").WithEnv("LC_ALL=C").MustRun(fmt.Sprint("--parallel=", runtime.NumCPU()), "--buffer-size=2G", "--output=out", "in")
		},
		digest: func() string { return s.Digest("out") },
	}
	medians := race(s, append(heddle(s, "sort", func() string { return s.Digest("out/part-*") }), gnu)...)
	assertFaster(t, medians[2], medians[0], 1.5)
}

func TestWordCountAgainstAwk(t *testing.T) {
	s := harness.New(t)
	dictionary, err := peers.Dictionary()
	if err == nil {
		err = os.WriteFile(s.Path("in"), bytes.Repeat(dictionary, 26), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	awk := contender{
		name: "awk",
		run: func() {
			const program = `{ for (i = 1; i <= NF; i++) count[$i]++ } END { for (word in count) print word "\t" count[word] > "out" }`
			s.WithBinary("awk").WithEnv("LC_ALL=C").MustRun(program, "in")
		},
		digest: func() string { return setDigest(s.Read("out")) },
	}
	medians := race(s, append(heddle(s, "wordcount", func() string { return setDigest(s.Output("out")) }), awk)...)
	assertFaster(t, medians[2], medians[0], 4)
}

func setDigest(lines string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Sorted(strings.Lines(lines)), ""))))
}
