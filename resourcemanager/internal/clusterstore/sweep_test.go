package clusterstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/storage"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSweepRemovesOnlyWhatIsOursAndUnneeded(t *testing.T) {
	inUse, promised, unused := strings.Repeat("a", 64), strings.Repeat("b", 64), strings.Repeat("c", 64)
	// Each path goes at the sweep of this number, or never.
	const never = 3
	fates := map[string]int{
		"records/application_7_0001/plan": never, "logs/application_7_0001/1_a.stdout": never,
		"records/application_7_0002/plan": 1, "logs/application_7_0002/1_a.stdout": never,
		"records/application_77_0003/plan": never,
		"files/" + inUse:                   never, "files/" + storelayout.FileName("ada", promised): never,
		"files/" + unused: 2, "files/.heddle-tmp-X": 2, "files/README": never,
	}
	dir, now := t.TempDir(), time.Now()
	for name := range fates {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, nil, 0o600))
		check(t, os.Chtimes(path, now, now.Add(-2*KeepUnused)))
	}
	root, err := storage.Parse(dir)
	check(t, err)
	store := New(storage.Local{}, root)
	needs := Needs{
		IDPrefix: "application_7_", Files: map[string]bool{inUse: true},
		Records: map[string]bool{"application_7_0001": true},
	}
	if present, err := store.HasFile(t.Context(), "ada", promised); !present {
		t.Fatalf("a stored file is absent: %v", err)
	}
	if present, err := store.HasFile(t.Context(), "grace", promised); present || err != nil {
		t.Fatalf("another user's file is on offer: %v", err)
	}
	deposed := errors.New("not the leader")
	for sweep, ask := range []func() (Needs, error){
		func() (Needs, error) { return Needs{}, deposed },
		func() (Needs, error) { needs.Since = now; return needs, nil },
		func() (Needs, error) { needs.Since = now.Add(-KeepUnused); return needs, nil },
	} {
		if err := store.Sweep(t.Context(), now, ask); !errors.Is(err, deposed) {
			check(t, err)
		}
		for name, fate := range fates {
			if _, err := os.Stat(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) != (sweep >= fate) {
				t.Errorf("after sweep %d, %s gives %v", sweep, name, err)
			}
		}
	}
}
