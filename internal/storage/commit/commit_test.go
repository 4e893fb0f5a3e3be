package commit_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/commit/committest"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

func localPlace(t *testing.T) storagetest.Place {
	root, err := storage.Parse(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return storagetest.NewPlace(t, storage.Local{SkipSync: true}, root)
}

func TestLocal(t *testing.T) {
	p := localPlace(t)
	committest.Run(t, p.Store, p.Dir)
}

func TestCheckRefusesNamesThatCannotFormAnOutput(t *testing.T) {
	for names, want := range map[string]string{
		"a a":        "two tasks",
		"a a/b":      "both a file and a directory",
		"../a":       "inside the output",
		"/a":         "inside the output",
		"_SUCCESS":   "reserved",
		"_SUCCESS/a": "reserved",
	} {
		var files []commit.File
		for name := range strings.FieldsSeq(names) {
			files = append(files, commit.File{Name: name})
		}
		if err := commit.Check(files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", names, err, want)
		}
	}
}

func TestAnOutputWithNoFingerprintMayHoldOnlyParts(t *testing.T) {
	for name, want := range map[string]error{
		"notes.txt": commit.ErrNotReplaceable, "next/_SUCCESS": commit.ErrNotReplaceable, "part-list.xlsx": commit.ErrNotReplaceable,
		"part-00000.xlsx": commit.ErrNotReplaceable, "part-00000-copy.csv": commit.ErrNotReplaceable,
		"_rejected/stage0-task1.jsonl": nil, "seen/part-m-00000-hits": nil,
		"part-00001": nil, "k=a/part-r-00001_0001.csv.gz": nil, ".part-00001.crc": nil,
	} {
		p := localPlace(t)
		p.Write("out/_SUCCESS", nil)
		p.Write("out/"+name, nil)
		p.Want(commit.CheckVacant(t.Context(), p.Store, p.Dir.Join("out"), commit.Overwrite), want)
	}
}

func TestSideFilesJoinTheOutput(t *testing.T) {
	p, scratch := localPlace(t), t.TempDir()
	p.Must(os.Mkdir(filepath.Join(scratch, "sub"), 0o777))
	p.Must(os.WriteFile(filepath.Join(scratch, "sub", "side"), []byte("x"), 0o666))
	output, err := commit.NewIn(p.Store, p.Dir.Join("out"), "application", commit.Options{})
	p.Must(err)
	p.Must(output.Begin(t.Context()))

	attempt := output.Attempt("a")
	p.Must(attempt.AddTree(t.Context(), scratch))
	_, err = attempt.Create(t.Context(), "sub/side")
	p.Want(err, fs.ErrExist)
	files, err := attempt.Finish()
	p.Must(err)
	p.Must(output.Publish(t.Context(), files))
	p.WantFiles(map[string]string{"out/sub/side": "x", "out/_SUCCESS": ""})
}

func TestANameThatTheStoreWouldRefuseFailsItsTask(t *testing.T) {
	p := localPlace(t)
	onHDFS, err := storage.Parse("hdfs://namenode/out")
	p.Must(err)
	for _, c := range []struct {
		dir        storage.Path
		name, want string
	}{
		{p.Dir.Join("out"), strings.Repeat("x", 256) + "/part-0", "has 256 bytes"},
		{onHDFS, "at=08:30/part-0", "as HDFS demands"},
		{onHDFS, "Zo\xeb/part-0", "as HDFS demands"},
	} {
		output, err := commit.NewIn(p.Store, c.dir, "application", commit.Options{})
		p.Must(err)
		if _, err := output.Attempt("a").Create(t.Context(), c.name); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.name, err, c.want)
		}
	}
}
