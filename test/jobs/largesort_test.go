//go:build integration && linux

package jobs

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// The two nodes make half of the shuffle cross the network, and the splits are
// several times the sort buffer, so that both maps and reduces spill.
func TestTwoGigabyteSortInSmallContainers(t *testing.T) {
	const limit = 256 * units.MiB
	s := harness.New(t)
	if err := peers.WriteSortInput(s.Path("in"), 20_000_000); err != nil {
		t.Fatal(err)
	}
	c := s.StartDev(harness.DevOptions{Nodes: 2, NodeCPUs: "1"})
	id := strings.TrimSpace(c.Detach("mr", "sort", "--memory", limit.String(), "--split-size=400MiB", "in", "out"))

	// The kernel keeps each process's peak, so no poll can miss one but the last.
	var peak units.Bytes
	app := c.App(id)
	for deadline := time.Now().Add(10 * time.Minute); app.GetEnded() == nil && time.Now().Before(deadline); app = c.App(id) {
		for _, worker := range c.InRole(mrpb.RoleWorker) {
			peak = max(peak, peakMemory(worker.Pid))
		}
		time.Sleep(100 * time.Millisecond)
	}
	if app.GetState() != heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED {
		t.Fatalf("the job did not succeed: %v", app)
	}
	t.Logf("the largest worker took %v", peak)
	if peak > limit || peak < limit/4 {
		t.Errorf("want a peak within %v, and large enough to be that of a worker at work", limit)
	}
	for _, stage := range app.GetSummary().GetStages() {
		if stage.GetFailedAttempts() > 0 {
			t.Errorf("attempts failed: %v", app.GetSummary())
		}
	}

	// It may rightly take longer than the harness waits for a command.
	gnu := exec.CommandContext(t.Context(), "sort", "--buffer-size=1G", "--temporary-directory=.", "--output=expected", "in")
	gnu.Dir, gnu.Env = s.Dir, []string{"LC_ALL=C"}
	if output, err := gnu.CombinedOutput(); err != nil {
		t.Fatalf("GNU sort: %v: %s", err, output)
	}
	if s.Digest("out/part-*") != s.Digest("expected") {
		t.Error("the output differs from that of GNU sort")
	}
}

// peakMemory is zero for a process that has just ended.
func peakMemory(pid int) units.Bytes {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus()
	return units.Bytes(status.VmHWM)
}
