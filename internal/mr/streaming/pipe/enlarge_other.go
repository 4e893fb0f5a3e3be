//go:build !linux

package pipe

import "os"

// enlarge does nothing: only Linux can resize a pipe.
func enlarge(*os.File) {}
