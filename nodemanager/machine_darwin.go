package nodemanager

import (
	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/internal/base/units"
)

func machineMemory() (units.Bytes, error) {
	total, err := unix.SysctlUint64("hw.memsize")
	return units.Bytes(total), err
}
