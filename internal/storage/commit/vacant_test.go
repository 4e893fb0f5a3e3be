package commit

import (
	"io/fs"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

func TestOnHDFSAMoveShowsInItsDirectory(t *testing.T) {
	out, err := storage.Parse("hdfs://namenode/out")
	if err != nil {
		t.Fatal(err)
	}
	marker := storage.Info{Path: out.Join(SuccessMarker), ModTime: time.Unix(1000, 0)}
	for later, want := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		if got := changedSince(marker, storage.Info{Path: out, Mode: fs.ModeDir, ModTime: marker.ModTime.Add(later)}); got != want {
			t.Errorf("%v after the marker: got %v", later, got)
		}
	}
}

func TestALaterChmodHidesNoMove(t *testing.T) {
	ended := time.Unix(1000, 0)
	marker := storage.Info{ModTime: ended, ChangeTime: ended.Add(time.Hour)}
	if !changedSince(marker, storage.Info{ModTime: ended.Add(-time.Hour), ChangeTime: ended.Add(time.Minute)}) {
		t.Error("an older file that was moved in passes for the job's")
	}
}
