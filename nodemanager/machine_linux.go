package nodemanager

import (
	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/internal/base/units"
)

func machineMemory() (units.Bytes, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return units.Bytes(info.Totalram) * units.Bytes(info.Unit), err
}
