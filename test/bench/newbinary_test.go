//go:build bench

package bench

import (
	"crypto/rand"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
)

// digestAge is how old a file must be before a client remembers its digest.
const digestAge = 2100 * time.Millisecond

// Each round builds a binary with other data in it, and at once runs its job, which ships it. That is held
// against the fastest that a second job can be: one whose client remembers the digest, and hashes nothing.
func TestRaceNewBinary(t *testing.T) {
	const first, second = "A new binary's first job", "Its second job"
	s := harness.New(t)
	counts := writeFewLines(s, "in")
	source, err := os.ReadFile("testdata/newbuild/main.go")
	must(t, err)
	c := startCluster(s)

	var binary, prefix string
	twoJobs := func(first, second string, args ...string) []contender {
		again := onCluster(c, second)
		again.warmUp = false
		again.run = func() { c.WithBinary(binary).MustRun(args...) }
		again.check = func() {
			prefixed := wordCounts{}
			for word, count := range counts {
				prefixed[prefix+word] = count
			}
			holds(s, prefixed.tally())()
		}
		fresh := again
		fresh.name = first
		fresh.prepare = func() {
			prefix = rand.Text()
			binary = harness.BuildSource(t, strings.Replace(string(source), "PREFIX", prefix, 1))
		}
		again.prepare = func() {
			time.Sleep(digestAge)
			again.run()
			again.settle()
			must(t, os.RemoveAll(s.Path("out")))
			syscall.Sync()
		}
		return []contender{fresh, again}
	}
	result := race(s, "Word count, 200 lines, in a job's own binary", append(
		twoJobs(first, second, "in", "out"),
		twoJobs(unsynced(first), unsynced(second), "--skip-sync", "in", "out")...)...)
	result.judge("Time of the first job ÷ the second", ratio(result.median(first), result.median(second)), atMost(3))
	result.judge("The same, no sync", ratio(result.median(unsynced(first)), result.median(unsynced(second))), atMost(3))
}
