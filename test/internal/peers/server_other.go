//go:build !linux

package peers

import "os/exec"

// dieWithParent does nothing: only Linux can ask for that.
func dieWithParent(*exec.Cmd) {}
