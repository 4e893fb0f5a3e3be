package rotatinglog

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func read(t *testing.T, path string, limit, from int64) string {
	t.Helper()
	r, err := Open(path, limit, from)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%d:%s", r.Start, data)
}

func TestReaderGetsExactlyTheTailAfterAnyWrites(t *testing.T) {
	for seed := range uint64(20) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		limit := 1 + random.IntN(40)
		w := &Writer{Path: filepath.Join(dir, "stderr"), Limit: int64(limit)}
		var all []byte
		for range 20 {
			piece := make([]byte, random.IntN(3*limit))
			for i := range piece {
				piece[i] = byte(random.Uint32())
			}
			_, _ = w.Write(piece)
			all = append(all, piece...)
			from := max(len(all)-random.IntN(2*limit), 0)
			start := max(len(all)-limit, from)
			want := fmt.Sprintf("%d:%s", start, all[start:])
			files, _ := os.ReadDir(dir)
			if got := read(t, w.Path, w.Limit, int64(from)); got != want || len(files) > 2 {
				t.Fatalf("seed %d: got %q in %d files, want %q", seed, got, len(files), want)
			}
		}
		w.Close()
	}
}

func TestWriterOutlastsADiskThatRefusesIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	w := &Writer{Path: filepath.Join(dir, "stdout"), Limit: 4}
	defer w.Close()
	if n, err := w.Write([]byte("lost")); n != 4 || err != nil || read(t, w.Path, 4, 0) != "0:" {
		t.Fatalf("Write gave %d, %v", n, err)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	_, _ = w.Write([]byte("ok"))
	if got := read(t, w.Path, 4, 0); got != "4:ok" {
		t.Errorf("got %q", got)
	}
}

func TestBytesThatADiskRefusedShowAsAGap(t *testing.T) {
	for last, want := range map[string]string{"": "6:", "after": "6:after"} {
		w := &Writer{Path: filepath.Join(t.TempDir(), "stdout"), Limit: 100}
		_, _ = w.Write([]byte("ok"))
		w.file.Close() // Its next write fails.
		_, _ = w.Write([]byte("lost"))
		_, _ = w.Write([]byte(last))
		w.Close()
		if got := read(t, w.Path, 100, 0); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
