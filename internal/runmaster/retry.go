package runmaster

import (
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

const (
	// freeLosses keeps a command that kills itself from running for ever.
	freeLosses = 3

	// The pause before a new try doubles while tries end sooner than longestPause.
	shortestPause = 250 * time.Millisecond
	longestPause  = 30 * time.Second
)

type decision int

const (
	done decision = iota
	again
	giveUp
)

// A history is how the tries at one rank, or at a gang, have ended.
type history struct {
	tries, failures, losses int
	hasRun                  bool
	// pause is how long to wait before the next try.
	pause time.Duration
}

func succeeded(exit *heddlev1.Exit) bool {
	return exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_EXITED && exit.GetCode() == 0
}

// endedByCluster reports whether the cluster, and not the command, ended a container.
func endedByCluster(exit *heddlev1.Exit) bool {
	return exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_LOST || exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_REVOKED
}

// decide takes in the end of a try, and says what follows.
func (h *history) decide(plan Plan, exit *heddlev1.Exit, lasted time.Duration) decision {
	h.tries++
	h.hasRun = h.hasRun || exit.GetCause() != heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH && !endedByCluster(exit)
	h.pause = min(max(2*h.pause, shortestPause), longestPause)
	if lasted >= longestPause {
		h.pause, h.hasRun = 0, true
	}
	switch {
	case exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_REVOKED:
		h.pause = 0
	case plan.Restart && (h.hasRun || endedByCluster(exit)): // A service that has never started is a mistake.
	case succeeded(exit):
		return done
	case endedByCluster(exit) && h.losses < freeLosses:
		h.losses++
	case h.failures < plan.Retries:
		h.failures++
	default:
		return giveUp
	}
	return again
}
