package shim

import (
	"os"
	"syscall"
)

const adoptsOrphans = false

// OwnBinary is the path of this executable.
func OwnBinary() (string, error) { return os.Executable() }

func nameProcess() {}

func programAttributes(Spec) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
