package arena

import "golang.org/x/sys/unix"

// smallPageMargin is how much of each end keeps small pages. A tiny task touches
// only the ends, and should not pay for the zeroing of huge pages.
const smallPageMargin = 1 << 20

// adviseHugePages spares sorting and hashing most of their TLB misses.
func adviseHugePages(mem []byte) {
	if len(mem) > 2*smallPageMargin {
		// A kernel without huge pages refuses, and is merely slower.
		_ = unix.Madvise(mem[smallPageMargin:len(mem)-smallPageMargin], unix.MADV_HUGEPAGE)
	}
}
