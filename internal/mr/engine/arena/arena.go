// Package arena holds the one large buffer that a worker lends to task after
// task, for sorting on the map side and for shuffling on the reduce side.
//
// The buffer lies outside the Go heap. The collector therefore neither scans it
// nor lets garbage grow in proportion to it, and a page costs nothing until it
// is first touched.
package arena

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// An Arena is a mapping of anonymous memory.
type Arena struct {
	mem []byte
}

// New maps size bytes.
func New(size int) (*Arena, error) {
	mem, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("map a buffer of %d bytes: %w", size, err)
	}
	return &Arena{mem: mem}, nil
}

// UseHugePages spares sorting and hashing most of their TLB misses, in the parts
// not yet touched. Zeroing one such page can take longer than a tiny task.
func (a *Arena) UseHugePages() { adviseHugePages(a.mem) }

// Bytes returns the whole buffer. It must never hold a Go pointer.
func (a *Arena) Bytes() []byte { return a.mem }

// Close unmaps the buffer. Touching any slice of it afterwards is fatal.
func (a *Arena) Close() error {
	mem := a.mem
	a.mem = nil
	return unix.Munmap(mem)
}
