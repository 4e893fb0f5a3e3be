package shim

import (
	"os"
	"syscall"
)

const adoptsOrphans = true

// OwnBinary is the path of this executable. It stays this build even when an upgrade has replaced the file.
func OwnBinary() (string, error) { return "/proc/self/exe", nil }

// nameProcess keeps ps and top from showing the shim as "exe".
func nameProcess() { _ = os.WriteFile("/proc/self/comm", []byte(programName), 0) }

func programAttributes(spec Spec) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if spec.StopWithParent {
		attributes.Pdeathsig = syscall.SIGKILL
	}
	return attributes
}
