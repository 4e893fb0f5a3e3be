//go:build bench

package bench

import (
	"testing"

	"github.com/heddle/heddle/test/harness"
	"github.com/heddle/heddle/test/peers"
)

// The streaming job keeps Hadoop's defaults, so it has one reducer, and it sends
// each line through four pipes.
func TestStreamingAgainstNativeSort(t *testing.T) {
	s := harness.New(t)
	if err := peers.WriteSortInput(s.Path("in"), 10_000_000); err != nil {
		t.Fatal(err)
	}
	digest := func() string { return s.Digest("out/part-*") }
	medians := race(s,
		contender{"native sort", func() { s.MustRun("mr", "sort", "in", "out") }, digest},
		contender{"streaming cat and cat", func() {
			s.MustRun("mr", "streaming", "-input", "in", "-output", "out", "-mapper", "cat", "-reducer", "cat",
				"-D", "heddle.output.trailing.separator=false")
		}, digest})
	assertFaster(t, medians[0], medians[1], 0.5)
}
