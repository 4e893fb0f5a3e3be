// Package smoke runs one real job on a real cluster, as part of the quick tests.
package smoke

import (
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestAJobRunsOnAClusterThatHasLostItsLeader(t *testing.T) {
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3, Nodes: 2})
	c.Write("in/a", "warp weft\n")
	c.Write("in/b", "warp\n")
	c.Kill(c.Leader())
	c.MustRun("mr", "wordcount", "in", "out", "--reducers=1")
	if got := c.Output("out"); got != "warp\t2\nweft\t1\n" {
		t.Errorf("the counts are %q", got)
	}
}
