package clusterstore

import (
	"context"
	"net/url"

	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// A MemberRecord is the file by which the store remembers that a ResourceManager has had data.
type MemberRecord struct {
	stores     *multistore.Stores
	root, path storage.Path
}

// NewMemberRecord names the record of one ResourceManager. It touches nothing.
func NewMemberRecord(stores *multistore.Stores, root storage.Path, cluster, member string) MemberRecord {
	return MemberRecord{stores: stores, root: root, path: root.Join(storelayout.Members, url.PathEscape(cluster+"-"+member))}
}

func (r MemberRecord) String() string { return r.path.String() }

// Prepare makes the store's folder if it is missing, closed to all but this account and its group.
func (r MemberRecord) Prepare(ctx context.Context) error {
	if exists, err := storage.Exists(ctx, r.stores, r.root); exists || err != nil {
		return err
	}
	if err := storage.MkdirAll(ctx, r.stores, r.root); err != nil {
		return err
	}
	store, err := r.stores.For(r.root)
	if modes, ok := store.(storage.ModeSetter); ok {
		return modes.Chmod(ctx, r.root, 0o770)
	}
	return err
}

// Read returns the record's content.
func (r MemberRecord) Read(ctx context.Context) ([]byte, error) {
	return storage.ReadFile(ctx, r.stores, r.path)
}

// Write replaces the record.
func (r MemberRecord) Write(ctx context.Context, data []byte) error {
	if err := storage.MkdirAll(ctx, storage.WithFixedRoot(r.stores, r.root), r.path.Dir()); err != nil {
		return err
	}
	return storage.WriteFile(ctx, r.stores, r.path, data)
}
