//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/harness"
)

// The kernel ends each spinner after one second of CPU, however busy the machine is.
func TestMeasureCountsTheRightProcesses(t *testing.T) {
	const spin = `(ulimit -t 1; while :; do :; done); `
	s := harness.New(t)
	sh := s.WithBinary("sh")
	daemon := func(name string) *harness.Command {
		return sh.Start("-c", `until [ -e go ]; do sleep 0.05; done; `+spin+`touch "$0"; exec sleep 600`, name)
	}
	own := daemon("daemon")
	daemon("stranger")

	got := measure(t, []int{own.Pid()}, func() {
		sh.MustRun("-c", `touch go; (`+spin+`touch orphan) >/dev/null 2>&1 &`)
		sh.MustRun("-c", spin+`dd if=/dev/zero bs=64M count=1 | sleep 1`)
		s.Await("the spinners", func() bool { return s.Exists("daemon") && s.Exists("stranger") && s.Exists("orphan") })
	})
	if got.cpu < 2700*time.Millisecond || got.cpu > 3700*time.Millisecond {
		t.Errorf("got %v of CPU, want a second each for the daemon's child, the orphan and the command", got.cpu)
	}
	if got.peak < 64*units.MiB || got.peak > 96*units.MiB {
		t.Errorf("got a peak of %v, want dd's 64 MiB and a few shells", got.peak)
	}
}
