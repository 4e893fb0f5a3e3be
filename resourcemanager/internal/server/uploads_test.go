package server

import (
	"testing"
	"time"

	"github.com/heddle/heddle/internal/base/units"
)

func TestRemovedFilesStopCounting(t *testing.T) {
	var u uploads
	listed := time.Now()
	u.note("ada", "kept", units.MiB, listed.Add(-time.Hour))
	u.note("ada", "kept", units.MiB, listed.Add(-time.Minute))
	u.note("ada", "removed", 2*units.MiB, listed.Add(-time.Hour))
	u.note("ada", "stored during the listing", 4*units.MiB, listed.Add(time.Second))
	u.keepOnly(map[string]units.Bytes{"kept": units.MiB}, listed)
	if used, ok := u.reserve("ada", units.MiB, 6*units.MiB); used != 5*units.MiB || !ok {
		t.Errorf("ada uses %s, and the reservation is %t", used, ok)
	}
	if _, ok := u.reserve("ada", 1, 6*units.MiB); ok {
		t.Error("an upload that is under way does not count")
	}
}
