package nodemanager_test

import (
	"os"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

func TestApplicationOverItsScratchLimitIsStoppedAndNamed(t *testing.T) {
	r := newRig(t)
	r.config.WorkDirs = append(r.config.WorkDirs, r.path("disk-2"))
	r.config.ScratchLimit, r.config.Health.DiskInterval = 4*units.MiB, 10*time.Millisecond
	r.run()
	r.join()
	const write = "head -c 3000000 /dev/urandom > "
	neighbour, master := r.Grant(appB, units.GiB), r.Grant(appA, units.GiB)
	master.RequestId = 0
	r.Send(&heddlev1.NodeOrders{Assigned: []*heddlev1.Assignment{
		{Container: neighbour, Launch: r.sh(write + `a; ln a b; ln -s / root; dd of=sparse bs=1 seek=9000000 < /dev/null; await go`)},
		{Container: master, Launch: r.sh(`await go`)},
	}})

	r.output(r.sh(write + `$SERVED/first`))
	r.wantExit(r.launch(r.sh(write+`"$TMPDIR/spill"; await never`)), outOfDisk, 128+9, appA, nodeName, "scratchLimit is 4MiB")
	r.output(r.sh("true"))

	r.must(os.WriteFile(r.path("large"), noise(2<<20), 0o600))
	r.wantExit(r.launch(r.sh(`ln "$T/large" $SERVED/second; await never`)), outOfDisk, 128+9, appA)
	r.wantExit(r.launch(r.sh("true")), outOfDisk, 0, "before it started", appA)

	r.touch("go")
	r.wantExit(neighbour, exited, 0)
	r.wantExit(master, exited, 0)
}
