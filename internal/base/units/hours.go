package units

import (
	"math"
	"strconv"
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
