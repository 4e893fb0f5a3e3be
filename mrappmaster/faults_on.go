//go:build faults

package mrappmaster

import (
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/mrappmaster/internal/lifecycle"
)

// These job properties list steps, with commas between: the first attempt is
// killed or stopped at the first, the second at the second, and so on.
const (
	crashProperty  = "heddle.faults.crash"
	freezeProperty = "heddle.faults.freeze"
)

func injectFault(spec *mrpb.Job, attempt uint32, step lifecycle.Step) {
	for property, signal := range map[string]syscall.Signal{crashProperty: syscall.SIGKILL, freezeProperty: syscall.SIGSTOP} {
		steps := strings.Split(spec.GetProperties()[property], ",")
		if int(attempt) > len(steps) || steps[attempt-1] != string(step) {
			continue
		}
		if err := syscall.Kill(os.Getpid(), signal); err != nil {
			panic(err)
		}
		time.Sleep(100 * time.Millisecond) // Another thread may be the one to take the signal.
	}
}
