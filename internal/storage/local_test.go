package storage_test

import (
	"syscall"
	"testing"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

func parse(t *testing.T, text string) storage.Path {
	t.Helper()
	p, err := storage.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestLocal(t *testing.T) { storagetest.Run(t, storage.Local{}, parse(t, t.TempDir())) }

func TestLocalFileWithAFailedWriteNeverAppears(t *testing.T) {
	p := storagetest.NewPlace(t, storage.Local{}, parse(t, t.TempDir()))
	w, err := p.Store.Create(t.Context(), p.Write("file", []byte("old")))
	p.Must(err)

	var limit syscall.Rlimit
	p.Must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	p.Must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	_, err = w.Write(make([]byte, 2<<20))
	p.Must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))

	p.Want(err, syscall.EFBIG)
	p.Want(w.Close(), syscall.EFBIG)
	p.WantFiles(map[string]string{"file": "old"})
}
