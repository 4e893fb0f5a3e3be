package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
)

// MkdirAll makes dir and its missing parents.
func MkdirAll(ctx context.Context, store Store, dir Path) error {
	err := store.Mkdir(ctx, dir)
	if !errors.Is(err, fs.ErrNotExist) || dir.IsRoot() {
		return err
	}
	if err := MkdirAll(ctx, store, dir.Dir()); err != nil {
		return err
	}
	return store.Mkdir(ctx, dir)
}

// Exists reports whether there is a file or directory at p.
func Exists(ctx context.Context, store Store, p Path) (bool, error) {
	_, err := store.Stat(ctx, p)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// ListIfExists lists dir, and takes a missing one for empty.
func ListIfExists(ctx context.Context, store Store, dir Path) ([]Info, error) {
	entries, err := store.List(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// ReadFile returns the whole of p.
func ReadFile(ctx context.Context, store Store, p Path) ([]byte, error) {
	r, err := store.Open(ctx, p, 0)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// ReadAt is [io.ReaderAt] for the file at p.
func ReadAt(ctx context.Context, store Store, p Path, data []byte, offset int64) (int, error) {
	if ranged, ok := store.(RangeReader); ok {
		return ranged.ReadAt(ctx, p, data, offset)
	}
	r, err := store.Open(ctx, p, offset)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return Fill(r, data)
}

// Fill reads until data is full. If r ends first, the error is [io.EOF].
func Fill(r io.Reader, data []byte) (int, error) {
	n, err := io.ReadFull(r, data)
	if err == io.ErrUnexpectedEOF { // a wrapped one is a broken connection
		err = io.EOF
	}
	return n, err
}

// WriteFile puts data at p, whole or not at all. The parent must exist.
func WriteFile(ctx context.Context, store Store, p Path, data []byte) error {
	return WriteFrom(ctx, store, p, bytes.NewReader(data))
}

// WriteFrom puts all of r at p, whole or not at all. The parent must exist.
func WriteFrom(ctx context.Context, store Store, p Path, r io.Reader) error {
	w, err := store.Create(ctx, p)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := io.Copy(w, r); err != nil {
		return err
	}
	return w.Close()
}

// Walk visits root and then, in name order, everything below it.
func Walk(ctx context.Context, store Store, root Info, visit func(Info) error) error {
	if err := visit(root); err != nil || !root.IsDir() {
		return err
	}
	entries, err := store.List(ctx, root.Path)
	if _, flat := store.(Uploader); flat && errors.Is(err, fs.ErrNotExist) {
		// Some S3 servers list an empty folder for a while after its last key has gone.
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := Walk(ctx, store, entry, visit); err != nil {
			return err
		}
	}
	return nil
}
