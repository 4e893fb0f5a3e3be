package task

import (
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/base/clip"
)

// nextPhase marks the end of one of the phases that [mrpb.Stage.Phases] names.
func (a *Attempt) nextPhase() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.phaseStarts = append(a.phaseStarts, time.Since(a.started).Milliseconds())
}

func (a *Attempt) phasesAndStatus() (startMillis []int64, status string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.phaseStarts), clip.Text(a.status, maxStatusSize)
}

// peakMemory adds the peak of this process to that of its largest ended child.
func peakMemory() (bytes int64) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if syscall.Getrusage(who, &usage) != nil {
			return 0
		}
		bytes += int64(usage.Maxrss) //nolint:unconvert // It is narrower on 32-bit systems.
	}
	if runtime.GOOS == "darwin" {
		return bytes
	}
	return bytes << 10
}
