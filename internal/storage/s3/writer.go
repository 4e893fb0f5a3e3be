package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

const maxParts = 10000

// A partWriter fills one part while the one before is on its way.
type partWriter struct {
	ctx    context.Context
	cancel context.CancelFunc
	store  *Store
	upload storage.Upload // has no ID until one is needed
	label  string

	filling, spare []byte
	etags          []string
	// sending is the part on its way, which adds to etags and sets sendErr.
	sending sync.WaitGroup
	sendErr error
	started int
	err     error
}

func (s *Store) newPartWriter(ctx context.Context, upload storage.Upload) *partWriter {
	ctx, cancel := context.WithCancel(ctx)
	return &partWriter{ctx: ctx, cancel: cancel, store: s, upload: upload}
}

func (w *partWriter) Write(data []byte) (n int, _ error) {
	for n < len(data) && w.err == nil {
		size := w.store.settings.partSize(w.started)
		if len(w.filling) == size {
			w.err = w.send()
			continue
		}
		piece := data[n:][:min(len(data)-n, size-len(w.filling))]
		if needed := len(w.filling) + len(piece); needed > cap(w.filling) && needed > 256<<10 {
			w.filling = append(make([]byte, 0, size), w.filling...)
		}
		w.filling = append(w.filling, piece...)
		n += len(piece)
	}
	return n, w.err
}

func (w *partWriter) send() error {
	if err := w.await(); err != nil {
		return err
	}
	if w.started == maxParts {
		return storage.PathError("write", w.upload.Path,
			fmt.Errorf("larger than %d parts: use more reducers, or set %s", maxParts, partSizeVariable))
	}
	if w.upload.ID == "" {
		upload, err := w.store.StartUpload(w.ctx, w.upload.Path, w.label)
		if err != nil {
			return err
		}
		w.upload = upload
	}
	w.started++
	upload, data, number := w.upload, w.filling, w.started
	w.filling, w.spare = w.spare[:0], data
	w.sending.Go(func() {
		etag, err := w.store.putPart(w.ctx, upload, number, data)
		w.etags, w.sendErr = append(w.etags, etag), err
	})
	return nil
}

func (w *partWriter) await() error {
	w.sending.Wait()
	return wrapError("write", w.upload.Path, w.sendErr)
}

// Finish sends the last part, which is empty only in an empty file.
func (w *partWriter) Finish() ([]string, error) {
	defer w.Stop()
	if w.err != nil {
		return nil, w.err
	}
	if err := w.send(); err != nil {
		return nil, err
	}
	if err := w.await(); err != nil {
		return nil, err
	}
	return w.etags, nil
}

func (w *partWriter) Stop() {
	w.cancel()
	_ = w.await()
	w.filling, w.spare = nil, nil
	if w.err == nil {
		w.err = storage.PathError("write", w.upload.Path, fs.ErrClosed)
	}
}

// Create implements [storage.Store]. A file of one part takes one request.
func (s *Store) Create(ctx context.Context, p storage.Path) (storage.Writer, error) {
	if err := errors.Join(remote.CheckName(p), ctx.Err()); err != nil {
		return nil, storage.PathError("create", p, err)
	}
	w := &writer{ctx: ctx, parts: s.newPartWriter(ctx, storage.Upload{Path: p})}
	w.parts.label = rand.Text()
	return w, nil
}

type writer struct {
	ctx    context.Context
	parts  *partWriter
	done   bool
	result error
}

func (w *writer) Write(data []byte) (int, error) { return w.parts.Write(data) }

func (w *writer) Close() error {
	if !w.done {
		err := w.publish()
		if err != nil {
			w.Abort()
		}
		w.parts.Stop()
		w.done, w.result = true, err
	}
	return w.result
}

func (w *writer) publish() error {
	store, upload := w.parts.store, w.parts.upload
	if w.parts.err == nil && upload.ID == "" {
		return store.putFile(w.ctx, upload.Path, w.parts.filling)
	}
	etags, err := w.parts.Finish()
	if err != nil {
		return err
	}
	if err = store.complete(w.ctx, objectKey(upload.Path), upload.ID, etags, condition{}); err != nil {
		// A repeat of a completion whose answer was lost is refused.
		if label, _ := store.Label(w.ctx, upload.Path); label == w.parts.label {
			return nil
		}
	}
	return wrapError("write", upload.Path, err)
}

func (w *writer) Abort() {
	if w.done {
		return
	}
	w.parts.Stop()
	w.done, w.result = true, storage.PathError("write", w.parts.upload.Path, storage.ErrAborted)
	if w.parts.upload.ID != "" {
		w.parts.store.abandon(w.ctx, objectKey(w.parts.upload.Path), w.parts.upload.ID)
	}
}
