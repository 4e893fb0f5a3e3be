// Package clip shortens text for messages and logs.
package clip

import "strings"

// Text makes s fit a protobuf string of at most limit bytes. A longer one loses
// its middle, since a cause tends to stand at the start or the end.
func Text(s string, limit int) string {
	const gap = " [...] "
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit {
		return s
	}
	half := max(limit-len(gap), 0) / 2
	return strings.ToValidUTF8(s[:half], "") + gap + strings.ToValidUTF8(s[len(s)-half:], "")
}
