package submit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/embedded"
	"github.com/heddle/heddle/nodemanager"
)

func TestMain(m *testing.M) {
	nodemanager.Init()
	m.Run()
}

func TestLargeShippedFileIsCopiedUnderItsTrueDigest(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	content, path := make([]byte, largeFile), filepath.Join(t.TempDir(), "side")
	must(os.WriteFile(path, content, 0o644))
	options := embedded.Options{WorkDir: t.TempDir()}
	options.NodeMemory = units.GiB
	run, err := embedded.Open(t.Context(), options, [sha256.Size]byte{}, nil)
	must(err)
	defer func() { must(run.Close(true)) }()
	must(run.Start(t.Context()))

	file := &heddlev1.File{Name: "side"}
	must(Target{Client: run.Cluster.Client(), embedded: run.Cluster}.ship(t.Context(), path, file))
	if want := fmt.Sprintf("%x", sha256.Sum256(content)); file.GetDigest() != want {
		t.Errorf("its digest is %s, want %s", file.GetDigest(), want)
	}
	var original syscall.Stat_t
	must(syscall.Stat(path, &original))
	if original.Nlink != 1 {
		t.Errorf("the user's file has %d links", original.Nlink)
	}
}
