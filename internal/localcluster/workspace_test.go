package localcluster

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

func open(t *testing.T, workDir, job string) *Workspace {
	t.Helper()
	workspace, err := OpenWorkspace(t.Context(), workDir, sha256.Sum256([]byte(job)))
	if err != nil {
		t.Fatal(err)
	}
	return workspace
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestAWorkspaceHasOneOwnerAndOutlivesACrash(t *testing.T) {
	workDir := t.TempDir()
	first := open(t, workDir, "job")
	must(t, first.SetNote([]byte("half done")))
	if _, err := OpenWorkspace(t.Context(), workDir, sha256.Sum256([]byte("job"))); !errors.Is(err, ErrBusy) {
		t.Fatalf("a second owner got %v", err)
	}
	must(t, first.lock.Close())

	second := open(t, workDir, "job")
	if note := string(second.Note()); note != "half done" {
		t.Errorf("the note is %q", note)
	}
	must(t, second.Remove())
	if left, err := os.ReadDir(workDir); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestOnlyOwnerlessWorkspacesAreAbandoned(t *testing.T) {
	workDir := t.TempDir()
	live, crashed := open(t, workDir, "live"), open(t, workDir, "crashed")
	must(t, crashed.lock.Close(),
		os.Mkdir(filepath.Join(workDir, "heddle-run-notes"), 0o700),
		os.Symlink(t.TempDir(), filepath.Join(workDir, "heddle-run-0123456789abcdef01234567")))

	found, err := Abandoned(workDir)
	if err != nil || len(found) != 1 || found[0].dir != crashed.dir {
		t.Fatalf("found %v, %v; want only %s", found, err, crashed.dir)
	}
	must(t, found[0].Remove(), live.Remove())
}

func TestRunsAndSweepsNeverShareAWorkspace(t *testing.T) {
	workDir := t.TempDir()
	var owners, turns atomic.Int32
	use := func(workspace *Workspace) {
		turns.Add(1)
		if owners.Add(1) != 1 {
			t.Error("two owners at once")
		}
		noteErr := workspace.SetNote([]byte("mine"))
		owners.Add(-1)
		if err := errors.Join(noteErr, workspace.Remove()); err != nil {
			t.Error(err)
		}
	}
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			for range 30 {
				if workspace, err := OpenWorkspace(t.Context(), workDir, [sha256.Size]byte{}); err == nil {
					use(workspace)
				} else if !errors.Is(err, ErrBusy) {
					t.Error(err)
				}
				abandoned, _ := Abandoned(workDir)
				for _, workspace := range abandoned {
					use(workspace)
				}
			}
		})
	}
	users.Wait()
	if turns.Load() == 0 {
		t.Error("nobody got the workspace")
	}
}

func TestSyncOpensNoLinkOrPipe(t *testing.T) {
	w := open(t, t.TempDir(), "job")
	// Opening the pipe would wait for a writer.
	must(t, w.SetNote([]byte("note")), syscall.Mkfifo(w.path("pipe"), 0o600), os.Symlink("pipe", w.path("link")))
	must(t, w.Sync(), w.Remove())
}
