//go:build amd64 || arm64

package prefetch

import "unsafe"

// Lines starts loading the cache lines at p, p+stride and p+2*stride, and
// does not wait for them. It never faults.
//
//go:noescape
func Lines(p unsafe.Pointer, stride uintptr)

// Each starts loading the cache line at base+i*size for each i of indexes.
//
//go:noescape
func Each(base unsafe.Pointer, indexes []uint32, size uintptr)
