package shim

import (
	"os"
	"syscall"
)

const adoptsOrphans = false

func ownBinary() (string, error) { return os.Executable() }

func nameProcess() {}

func programAttributes(Spec) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
