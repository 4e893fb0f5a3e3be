//go:build !amd64 && !arm64

package sorter

import "unsafe"

func prefetch(unsafe.Pointer, uintptr) {}

func prefetchEach(unsafe.Pointer, []uint32, uintptr) {}
