//go:build bench

// Package bench races Heddle against other programs on the same input and cores.
// The machine should be idle, and only the ratios within one run mean anything.
package bench

import (
	"flag"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/test/harness"
)

var rounds = flag.Int("rounds", 3, "how often each contender runs")

func TestMain(m *testing.M) {
	harness.Patience = 15 * time.Minute
	harness.Main(m)
}

// A contender does the work, and leaves the result at "out".
type contender struct {
	name string
	run  func()
	// digest is of the result, in a form that all contenders share.
	digest func() string
}

// race runs the contenders in turn, round after round, and returns the median
// time of each. The test fails unless every run gives the same result.
func race(s *harness.Sandbox, contenders ...contender) (medians []time.Duration) {
	times := make([][]time.Duration, len(contenders))
	var agreed string
	for range *rounds {
		for i, c := range contenders {
			if err := os.RemoveAll(s.Path("out")); err != nil {
				s.T.Fatal(err)
			}
			syscall.Sync() // so that nobody pays for another's writes
			start := time.Now()
			c.run()
			times[i] = append(times[i], time.Since(start).Round(time.Millisecond))
			if digest := c.digest(); agreed == "" {
				agreed = digest
			} else if digest != agreed {
				s.T.Fatalf("the result of %s differs from that of %s", c.name, contenders[0].name)
			}
		}
	}
	for i, c := range contenders {
		slices.Sort(times[i])
		medians = append(medians, times[i][len(times[i])/2])
		s.T.Logf("%-24s median %8v of %v", c.name, medians[i], times[i])
	}
	return medians
}

// assertFaster takes the medians of a peer and of Heddle.
func assertFaster(t *testing.T, peer, heddle time.Duration, target float64) {
	t.Helper()
	ratio := peer.Seconds() / heddle.Seconds()
	t.Logf("Heddle is %.2f times as fast; the target is %.1f", ratio, target)
	if ratio < target {
		t.Error("the target is missed")
	}
}
