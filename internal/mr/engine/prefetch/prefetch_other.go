//go:build !amd64 && !arm64

package prefetch

import "unsafe"

// Lines does nothing.
func Lines(unsafe.Pointer, uintptr) {}

// Each does nothing.
func Each(unsafe.Pointer, []uint32, uintptr) {}
