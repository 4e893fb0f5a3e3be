//go:build !linux

package localcluster

import "syscall"

// tieToParent does nothing, since only Linux tells a process of its parent's death.
func tieToParent(*syscall.SysProcAttr) {}
