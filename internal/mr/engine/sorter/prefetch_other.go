//go:build !amd64 && !arm64

package sorter

import "unsafe"

func prefetch(unsafe.Pointer, uintptr) {}
