package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"
)

// writeBackStep is how much may be written before the kernel is told to start
// on it, so that the disk works alongside the writer and not after it.
const writeBackStep = 8 << 20

// TemporarySibling names a file that listings of job input leave out.
func TemporarySibling(p Path) Path { return p.Dir().Join(".heddle-tmp-" + rand.Text()) }

// Create implements [Store].
func (l Local) Create(ctx context.Context, p Path) (Writer, error) {
	file, err := os.OpenFile(TemporarySibling(p).name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, PathError("create", p, errors.Unwrap(err))
	}
	return &localWriter{ctx: ctx, store: l, target: p, file: file}, nil
}

type localWriter struct {
	ctx              context.Context
	store            Local
	target           Path
	file             *os.File
	written, flushed int64
	err              error // the first failure; a file with a hole must not appear
	done, exclusive  bool
}

func (w *localWriter) Write(data []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.file.Write(data)
	w.written += int64(n)
	if err != nil {
		w.err = PathError("write", w.target, errors.Unwrap(err))
	} else if w.written-w.flushed >= writeBackStep && !w.store.SkipSync {
		end := w.written - w.written%writeBackStep
		startWriteBack(w.file, w.flushed, end-w.flushed)
		w.flushed = end
	}
	return n, w.err
}

// Sync implements [Syncer].
func (w *localWriter) Sync() error {
	if w.store.SkipSync {
		return nil
	}
	return w.file.Sync()
}

func (w *localWriter) Close() error {
	if w.err == nil && !w.done {
		w.err = w.publish()
		w.done = w.err == nil
	}
	w.Abort()
	return w.err
}

func (w *localWriter) CloseExclusive() error {
	w.exclusive = true
	return w.Close()
}

func (w *localWriter) publish() error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	// The kernel stamps files by the tick, which is too coarse to tell two
	// versions apart. A file system that refuses keeps the coarse stamp.
	_ = os.Chtimes(w.file.Name(), time.Time{}, time.Now())
	if err := w.Sync(); err != nil {
		return err
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	rename := os.Rename
	if w.exclusive {
		rename = renameLocal
	}
	if err := rename(w.file.Name(), w.target.name); err != nil {
		return PathError("create", w.target, errors.Unwrap(err))
	}
	return w.store.SyncDir(w.ctx, w.target.Dir())
}

func (w *localWriter) Abort() {
	if w.done {
		return
	}
	w.done = true
	if w.err == nil {
		w.err = PathError("write", w.target, ErrAborted)
	}
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}
