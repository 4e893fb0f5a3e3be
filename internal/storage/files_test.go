package storage_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/heddle/heddle/internal/storage"
)

// vanishing lists its top folder, and finds none below it.
type vanishing struct {
	storage.Uploader
	top     storage.Path
	entries []storage.Info
}

func (v vanishing) List(_ context.Context, dir storage.Path) ([]storage.Info, error) {
	if dir == v.top {
		return v.entries, nil
	}
	return nil, fs.ErrNotExist
}

func TestAFolderThatS3DropsDuringAWalkIsEmpty(t *testing.T) {
	top, err := storage.Parse("s3://bucket/out")
	if err != nil {
		t.Fatal(err)
	}
	store := vanishing{top: top, entries: []storage.Info{{Path: top.Join("a"), Mode: fs.ModeDir}, {Path: top.Join("b")}}}
	root, last := storage.Info{Path: top, Mode: fs.ModeDir}, ""
	visit := func(entry storage.Info) error {
		last = entry.Path.Base()
		return nil
	}
	if err := storage.Walk(t.Context(), store, root, visit); err != nil || last != "b" {
		t.Errorf("the walk ended at %q with %v", last, err)
	}
	if err := storage.Walk(t.Context(), struct{ storage.Store }{store}, root, visit); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("in a store with real folders, the walk ended with %v", err)
	}
}
