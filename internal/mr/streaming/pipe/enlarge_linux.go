package pipe

import (
	"os"

	"golang.org/x/sys/unix"
)

// enlarge lets both sides of a pipe run for longer between switches. A refusal
// costs only speed.
func enlarge(pipe *os.File) {
	control(pipe, func(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, pipeSize) })
}
