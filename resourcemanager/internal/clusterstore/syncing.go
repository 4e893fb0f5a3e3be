package clusterstore

import (
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/storage"
)

const syncStep = 4 << 20

// A syncingWriter syncs a local file in the background as it grows. Otherwise a disk with a
// write cache would do most of its work at the end, while the client waits to submit.
type syncingWriter struct {
	io.Writer
	unsynced int
	syncs    errgroup.Group
}

func newSyncingWriter(file storage.Writer) *syncingWriter {
	w := &syncingWriter{Writer: file}
	w.syncs.SetLimit(1)
	return w
}

func (w *syncingWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.unsynced += n
	if file, ok := w.Writer.(storage.Syncer); ok && w.unsynced >= syncStep && w.syncs.TryGo(file.Sync) {
		w.unsynced = 0
	}
	return n, err
}

// wait returns the error of any sync, which the kernel would not report a second time.
func (w *syncingWriter) wait() error { return w.syncs.Wait() }
