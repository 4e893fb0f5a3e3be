package clusterstore

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

func TestSnapshotsWithLaterTimesPushOutNoOthers(t *testing.T) {
	root, err := storage.Parse(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	snapshots := New(storage.Local{}, root).Snapshots(7)
	for _, second := range []int64{900, 901, 1, 2, 3} {
		if err := snapshots.Save(t.Context(), strings.NewReader("state"), time.Unix(second, 5), 2); err != nil {
			t.Fatal(err)
		}
	}
	want := []time.Time{time.Unix(2, 0), time.Unix(3, 0), time.Unix(900, 0), time.Unix(901, 0)}
	if times, err := snapshots.Times(t.Context()); err != nil || !slices.EqualFunc(times, want, time.Time.Equal) {
		t.Errorf("the snapshots are of %v, %v", times, err)
	}
}
