//go:build integration

package stores

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit/committest"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

func TestConformance(t *testing.T) {
	onBoth(t, func(t *testing.T, r remote) {
		p := r.place(t)
		storagetest.Run(t, p.Store, p.Dir)
	})
}

func TestCommit(t *testing.T) {
	onBoth(t, func(t *testing.T, r remote) {
		p := r.place(t)
		committest.Run(t, p.Store, p.Dir)
	})
}

func TestListingsLongerThanAPage(t *testing.T) {
	const files = 1100
	onBoth(t, func(t *testing.T, r remote) {
		p := r.place(t)
		var group errgroup.Group
		group.SetLimit(8)
		for i := range files {
			group.Go(func() error { return storage.WriteFile(t.Context(), p.Store, p.Dir.Join(fmt.Sprintf("%04d", i)), nil) })
		}
		p.Must(group.Wait())
		if infos := must(p.Store.List(t.Context(), p.Dir))(t); len(infos) != files || infos[files-1].Path.Base() != "1099" {
			t.Errorf("listed %d of %d files", len(infos), files)
		}
		p.Must(p.Store.RemoveAll(t.Context(), p.Dir))
		p.WantFiles(nil)
	})
}
