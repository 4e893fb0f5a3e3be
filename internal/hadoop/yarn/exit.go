package yarn

import "github.com/heddle/heddle/api/heddlev1"

// ExitStatus is the number by which frameworks tell whether a container's end was their own fault.
func ExitStatus(exit *heddlev1.Exit) int32 {
	switch exit.GetCause() {
	case heddlev1.ExitCause_EXIT_CAUSE_EXITED:
		return exit.GetCode()
	case heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY:
		return ExitOutOfMemory
	case heddlev1.ExitCause_EXIT_CAUSE_STOPPED:
		return ExitKilledByMaster
	case heddlev1.ExitCause_EXIT_CAUSE_REVOKED:
		if exit.GetPreempted() {
			return ExitPreempted
		}
		return ExitAborted
	case heddlev1.ExitCause_EXIT_CAUSE_LOST:
		// The signal may be the program's own, as with -XX:OnOutOfMemoryError.
		if exit.GetCode() > 0 && !exit.GetNodeLost() {
			return exit.GetCode()
		}
		return ExitAborted
	default: // A bad launch, or too much scratch space. Both are the application's fault.
		return ExitInvalid
	}
}
