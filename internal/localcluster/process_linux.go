package localcluster

import "syscall"

// tieToParent has a service stop even if "heddle dev" is killed outright.
func tieToParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGTERM }
