package arena

import "golang.org/x/sys/unix"

func adviseHugePages(mem []byte) {
	// A kernel without huge pages refuses, and is merely slower.
	_ = unix.Madvise(mem, unix.MADV_HUGEPAGE)
}
