package hdfs

import (
	"cmp"
	"context"
	"io"

	"github.com/heddle/heddle/internal/storage"
)

// Append implements [storage.Appender].
func (h *Store) Append(ctx context.Context, p storage.Path, data io.Reader) error {
	// Opening refuses a file that we could not write rightly, or that another is
	// writing, before the NameNode gives us its lease.
	r, err := h.Open(ctx, p, 0)
	if err != nil {
		return err
	}
	_ = r.Close()
	w := &writer{ctx: ctx, store: h, target: p, temporary: p}
	err = h.do(ctx, "append to", p, func(c *connection) (err error) {
		w.file, err = c.Append(p.Name())
		return err
	})
	if err != nil {
		return err
	}
	// With the lease held, nobody else changes the size.
	info, err := h.Stat(ctx, p)
	if err == nil {
		// Not through w.send, whose retry drops the last block. Here that may hold older data.
		w.sent, err = io.Copy(w.file, data)
		w.sent += info.Size
	}
	// A file that is left open cannot be read, so it is closed after an interrupt too.
	w.ctx = context.WithoutCancel(ctx)
	closeErr := w.complete()
	if closeErr == nil && err == nil {
		closeErr = w.checkSize()
	}
	return wrapError("append to", p, cmp.Or(err, closeErr))
}
