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

func TestReplacingIsRefusedWhenItWouldLoseData(t *testing.T) {
	dir := tableWith(t, "d=1/part-0", "d=1/_SUCCESS", "d=2/part-0", "d=2/part-late", "d=3/part-late")
	plan := &mrpb.Plan{Stages: []*mrpb.Stage{{Splits: []*mrpb.Split{{Chunks: []*mrpb.Chunk{
		{Path: dir + "/d=1/part-0"}, {Path: dir + "/d=2/part-0"},
	}}}}}}
	for _, c := range []struct {
		input, written, want string
		read, bad            int64
	}{
		{"", "d=1", "", 2, 1}, {"", "d=4", "", 2, 0}, {"/d=[12]", "d=3", "", 2, 0},
		{"/d=[12]", "d=2", "part-late", 2, 0}, {"", "d=3", "part-late", 2, 0},
		{"", "d=1", "--allow-empty-input", 0, 0}, {"", "d=1", "--allow-empty-input", 2, 2},
	} {
		job := &mrpb.Job{Inputs: []string{dir + c.input}, Output: dir, ReplacePartitions: true}
		err := CheckReplacing(t.Context(), multistore.New(os.Getenv), job, plan, &mrpb.Winners{
			Outputs: []*mrpb.OutputFiles{{Output: dir, Files: []*mrpb.PendingFile{{Name: []byte(c.written + "/part-0")}}}},
			Summary: &heddlev1.Summary{Counters: []*heddlev1.Counter{
				{Group: EngineGroup, Name: MapInputRecords, Value: c.read}, {Group: EngineGroup, Name: BadRecords, Value: c.bad},
			}},
		})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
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
