package task

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/multistore"
)

func tableWith(t *testing.T, names ...string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	for _, name := range names {
		name = filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte("x"), 0o666))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAPartitionWithAnUnreadFileIsNotReplaced(t *testing.T) {
	dir := tableWith(t)
	table, err := storage.Parse(dir)
	if err != nil {
		t.Fatal(err)
	}
	plan := &mrpb.Plan{Stages: []*mrpb.Stage{{Splits: []*mrpb.Split{{Chunks: []*mrpb.Chunk{
		{Path: dir + "/d=1/part-0"}, {Path: dir + "/d=2/part-0"},
	}}}}}}
	for _, c := range []struct {
		input, partition, files string
		refused                 bool
	}{
		{"", "d=1", "part-0 _SUCCESS _temporary/part-late", false}, {"", "d=4", "", false}, {"/d=[12]", "d=3", "part-late", false},
		{"/d=[12]", "d=2", "part-0 part-late", true}, {"", "d=3", "part-late", true}, {"", "d=2", "part-0 more/part-late", true},
	} {
		var files []commit.File
		for name := range strings.FieldsSeq(c.files) {
			files = append(files, commit.File{Name: name, Size: 1})
		}
		read, err := ReadSetOf(multistore.New(os.Getenv), &mrpb.Job{Inputs: []string{dir + c.input}}, plan)
		if err == nil {
			err = read.CheckPartition(table, table.Join(c.partition), files)
		}
		if (err != nil) != c.refused || err != nil && (!errors.Is(err, commit.ErrNotReplaceable) || !strings.Contains(err.Error(), "part-late")) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAJobThatReadNoGoodRecordReplacesNothing(t *testing.T) {
	dir := tableWith(t, "d=1/part-0")
	for counts, refused := range map[[2]int64]bool{{2, 1}: false, {2, 0}: false, {0, 0}: true, {2, 2}: true} {
		job := &mrpb.Job{Inputs: []string{dir}, Output: dir, ReplacePartitions: true}
		err := CheckReplacing(t.Context(), multistore.New(os.Getenv), job, &mrpb.Winners{
			Summary: &heddlev1.Summary{Counters: []*heddlev1.Counter{
				{Group: EngineGroup, Name: MapInputRecords, Value: counts[0]}, {Group: EngineGroup, Name: BadRecords, Value: counts[1]},
			}},
		})
		if (err != nil) != refused || err != nil && !strings.Contains(err.Error(), "--allow-empty-input") {
			t.Errorf("with %d records read and %d bad: got %v", counts[0], counts[1], err)
		}
	}
}

func TestAnEmptyFolderAmongTheInputsKeepsTheOutput(t *testing.T) {
	dir := tableWith(t, "full/a", "empty/_SUCCESS", "out/_SUCCESS", "out/part-00000")
	job := &mrpb.Job{Inputs: []string{dir + "/full", dir + "/empty"}, Output: dir + "/out", Overwrite: true}
	_, err := (&Planning{Job: job, Stores: multistore.New(os.Getenv)}).Files(t.Context(), "", input.ListOptions{})
	if err == nil || !strings.Contains(err.Error(), "/empty has no data") {
		t.Errorf("got %v", err)
	}
}
