package clip_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/base/clip"
)

func TestTextKeepsBothEnds(t *testing.T) {
	long := "start \xff" + strings.Repeat("é", 500) + " end"
	for limit := 30; limit < 40; limit++ {
		got := clip.Text(long, limit)
		if len(got) > limit || !utf8.ValidString(got) || !strings.HasPrefix(got, "start") || !strings.HasSuffix(got, "end") {
			t.Errorf("limit %d: %q", limit, got)
		}
	}
	if got := clip.Text("short", 5); got != "short" {
		t.Errorf("a text that fits became %q", got)
	}
}
