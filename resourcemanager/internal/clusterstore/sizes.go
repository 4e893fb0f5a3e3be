package clusterstore

import (
	"context"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/storage"
)

// FileSizes has the size of every uploaded file, by stored name.
func (s *Store) FileSizes(ctx context.Context) (map[string]units.Bytes, error) {
	files, err := storage.ListIfExists(ctx, s.storage, s.files)
	sizes := make(map[string]units.Bytes, len(files))
	for _, file := range files {
		sizes[file.Path.Base()] = units.Bytes(file.Size)
	}
	return sizes, err
}
