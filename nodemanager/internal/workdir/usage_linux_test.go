package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

// To open a FIFO blocks until somebody writes to it, so a failure here is the test's timeout.
func TestAFolderThatBecomesAFIFODoesNotBlockItsMeasurement(t *testing.T) {
	const application = "application_1_0001"
	disk := Dir(t.TempDir())
	folder, fifo := filepath.Join(disk.Served(application), "folder"), filepath.Join(disk.Served(application), "fifo")
	if err := errors.Join(os.MkdirAll(folder, 0o700), unix.Mkfifo(fifo, 0o600)); err != nil {
		t.Fatal(err)
	}
	var done atomic.Bool
	var task sync.WaitGroup
	task.Go(func() {
		for !done.Load() {
			if err := unix.Renameat2(unix.AT_FDCWD, folder, unix.AT_FDCWD, fifo, unix.RENAME_EXCHANGE); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 2000 {
		Measure(t.Context(), []Dir{disk}, application)
	}
	done.Store(true)
	task.Wait()
}
