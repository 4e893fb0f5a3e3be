package units

import (
	"fmt"
	"math"
	"strconv"

	"github.com/heddle/heddle/api/heddlev1"
)

// Hours writes a number of seconds as hours: to three digits, and with all of those before the point.
func Hours(seconds float64) string {
	const mostDecimals = 6
	if seconds <= 0 {
		return "0"
	}
	hours := seconds / 3600
	return strconv.FormatFloat(hours, 'f', min(max(2-int(math.Floor(math.Log10(hours))), 0), mostDecimals), 64)
}

// DescribeGranted words what was granted over time. It is empty for nothing.
func DescribeGranted(u *heddlev1.Usage) string {
	return describeHours(u.GetMemoryByteMillis(), u.GetCpuMicros(), u.GetGpuMillis())
}

// DescribeUsed words what nodes saw used. It is empty for nothing.
func DescribeUsed(u *heddlev1.Usage) string {
	return describeHours(u.GetUsedMemoryByteMillis(), u.GetUsedCpuMicros(), 0)
}

func describeHours(memoryByteMillis, cpuMicros, gpuMillis float64) string {
	if memoryByteMillis+cpuMicros+gpuMillis == 0 {
		return ""
	}
	text := fmt.Sprintf("%s GiB-hours, %s CPU-hours", Hours(memoryByteMillis/1e3/float64(GiB)), Hours(cpuMicros/1e6))
	if gpuMillis > 0 {
		text += fmt.Sprintf(", %s GPU-hours", Hours(gpuMillis/1e3))
	}
	return text
}
