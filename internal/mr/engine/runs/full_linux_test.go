package runs_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
)

func TestFullDiskIsReportedAndLeavesNoFile(t *testing.T) {
	for _, size := range []int{1, 1 << 20} {
		dir := t.TempDir()
		path := filepath.Join(dir, "run")
		runstest.Must(t, os.Symlink("/dev/full", path))
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		runstest.Must(t, err)
		w := runs.NewWriter(t.Context(), file, runs.WriterOptions{Partitions: 1})
		_ = w.Add(nil, make([]byte, size)) // Finish repeats the error
		if _, err := w.Finish(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %v", err)
		}
		runstest.Empty(t, dir)
	}
}
