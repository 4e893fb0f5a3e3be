//go:build amd64 || arm64

package sorter

import "unsafe"

// prefetch starts loading the cache lines at p, p+stride and p+2*stride, and
// does not wait for them. It never faults.
//
//go:noescape
func prefetch(p unsafe.Pointer, stride uintptr)
