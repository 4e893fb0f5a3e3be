package lockfile_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/base/lockfile"
)

func TestAHolderIsWaitedForButNotForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "lock")
		first, err := lockfile.Take(path)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Second, func() { first.Close() })
		second, err := lockfile.Take(path)
		if err != nil {
			t.Fatalf("with a holder that lets go: %v", err)
		}
		defer second.Close()
		if _, err := lockfile.Take(path); !errors.Is(err, lockfile.ErrHeld) {
			t.Errorf("with a holder that stays: %v", err)
		}
	})
}

func TestAMissingFolderIsNotTakenForAHolder(t *testing.T) {
	if _, err := lockfile.Take(filepath.Join(t.TempDir(), "missing", "lock")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
