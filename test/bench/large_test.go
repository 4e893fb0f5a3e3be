//go:build bench

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/test/internal/harness"
)

func TestTenGigabyteSort(t *testing.T) {
	if !*long {
		t.Skip("it needs -long")
	}
	const small, large = "1 GB", "10 GB"
	s := harness.New(t)
	sortOf := func(name, file string, lines int) contender {
		writeRandomLines(s, file, lines)
		c := embedded(s, name, "sort", "--skip-sync", "--memory=512MiB", file, "out")
		// Reading the input brings back what the other's run pushed out of the page cache.
		c.prepare = func() { tallyOf(linesOf(s, file), "") }
		c.check = holdsSorted(s, file)
		return c
	}
	result := race(s, "Sort in 512 MiB containers", sortOf(small, "small", sortLines), sortOf(large, "large", 10*sortLines))
	result.judge("Time per byte of 10 GB ÷ 1 GB", ratio(result.median(large), 10*result.median(small)), atMost(1.5))
	result.judge("Peak memory of 10 GB ÷ 1 GB", ratio(result.usage(large).peak, result.usage(small).peak), atMost(1.25))
}

func TestWideShuffle(t *testing.T) {
	if !*long {
		t.Skip("it needs -long")
	}
	const limit = 256 * units.MiB
	s := harness.New(t)
	maps, reducers := scaled(10_000), scaled(500)
	split := (writeRandomLines(s, "in", sortLines) + maps - 1) / maps
	c := startCluster(s)

	var peak units.Bytes
	wide := onCluster(c, heddle)
	wide.warmUp, wide.check = false, hadTasks(c, maps, reducers)
	wide.run = func() {
		client := c.Start("mr", "sort", fmt.Sprintf("--split-size=%dB", split), fmt.Sprint("--reducers=", reducers),
			"--master-memory", limit.String(), "--master-attempts=1", "in", "out")
		var masters []harness.Process
		client.Await("the ApplicationMaster", func() bool {
			masters = c.InRole(mrpb.RoleMaster)
			return len(masters) > 0
		})
		// The kernel keeps the peak, so only the last moments can escape.
		for ; !client.Ended(); time.Sleep(20 * time.Millisecond) {
			if master, err := procfs.NewProc(masters[0].Pid); err == nil {
				status, _ := master.NewStatus() // It is empty once the process has ended.
				peak = max(peak, units.Bytes(status.VmHWM))
			}
		}
		client.MustSucceed()
	}
	result := race(s, "Sort, 1 GB, 10,000 maps by 500 reducers", checked(holdsSorted(s, "in"), wide)...)
	if peak == 0 {
		t.Fatal("the ApplicationMaster ended before its memory was read")
	}
	result.judge("Peak memory of the ApplicationMaster, MiB", ratio(peak, units.MiB), atMost(ratio(limit, units.MiB)))
}
