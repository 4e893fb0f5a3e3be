package localcluster

import "syscall"

// tieToParent has a service stop even if "heddle dev" gets SIGKILL.
func tieToParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGTERM }
