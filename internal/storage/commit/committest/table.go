package committest

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

// A table has the contents of each folder's files, sorted and joined. A success marker counts as "ok".
type table map[string]string

var (
	tableBefore = table{"out": "ok", "out/day=1": "old1", "out/day=2": "ok old2 old3"}
	tablesAfter = map[commit.Mode]table{
		commit.ReplacePartitions: {"out": "ok", "out/day=1": "old1", "out/day=2": "new1 new2 ok", "out/day=3": "new3 ok", "out/_rejected": "bad"},
		commit.Append: {
			"out": "ok", "out/day=1": "old1", "out/day=2": "new1 new2 ok old2 old3", "out/day=3": "new3", "out/_rejected": "bad",
		},
	}
)

func isHidden(folder string) bool { return strings.HasPrefix(folder, ".heddle-") }

func (j job) table() table {
	contents := map[string][]string{}
	for name, content := range j.Files() {
		if path.Base(name) == commit.SuccessMarker {
			content = "ok"
		}
		contents[path.Dir(name)] = append(contents[path.Dir(name)], content)
	}
	folders := table{}
	for folder, all := range contents {
		folders[folder] = strings.Join(slices.Sorted(slices.Values(all)), " ")
	}
	return folders
}

func (j job) wantTable(want table) {
	j.Helper()
	if got := j.table(); !maps.Equal(got, want) {
		j.Fatalf("the table is %q, want %q", got, want)
	}
}

// tableJob has written files for a table, which holds a partition in Heddle's names and one in those of others.
func tableJob(parent storagetest.Place, mode commit.Mode) job {
	j := newJob(parent, mode)
	for name, content := range map[string]string{
		"_SUCCESS": "", "day=1/part-00000": "old1", "day=2/_SUCCESS": "", "day=2/data_0.parquet": "old2", "day=2/000001_0": "old3",
	} {
		j.Write("out/"+name, []byte(content))
	}
	j = j.writing("application_1_1", "day=2/part-0.csv", "new1", "day=2/part-1",
		"new2", "day=3/part-0", "new3", "_rejected/stage0-task0.jsonl", "bad")
	j.attempt("loser", "day=1/part-0", "loser")
	return j
}

func (j job) writing(application string, namesAndContents ...string) job {
	j.application = application
	j.Must(j.master(j.Store).CheckVacant(j.Context()))
	j.Must(j.master(j.Store).Begin(j.Context()))
	j.winners = j.attempt("a", namesAndContents...)
	return j
}

func inTableModes(test func(p storagetest.Place, start func(storagetest.Place) job, after table)) func(storagetest.Place) {
	return func(p storagetest.Place) {
		for mode, after := range tablesAfter {
			test(p, func(p storagetest.Place) job { return tableJob(p, mode) }, after)
		}
	}
}

// wantSoundPartitions allows a partition that is being replaced to be absent, or on S3 unmarked.
func (j job) wantSoundPartitions(after table) {
	j.Helper()
	flat := isFlat(j.Place)
	got := j.table()
	for folder, files := range got {
		sound := files == tableBefore[folder] || files == after[folder] || isHidden(folder)
		if !sound && j.mode == commit.ReplacePartitions && (!flat || strings.Contains(files, "ok")) {
			j.Fatalf("%s holds %q", folder, files)
		}
	}
	if got["out/day=1"] != "old1" {
		j.Fatalf("the other partition holds %q", got["out/day=1"])
	}
}

func deathWhileChangingATable(p storagetest.Place, start func(storagetest.Place) job, after table) {
	untilItSurvives(p, start, publishing, func(j job) {
		j.wantSoundPartitions(after)
		j.Must(j.publish())
		j.wantTable(after)
		j.Must(j.publish())
		j.Must(j.discard())
		j.wantTable(after)
	})
}

// The first sweep dies too, at a step that varies.
func sweepAfterDeathWhileChangingATable(p storagetest.Place, start func(storagetest.Place) job, after table) {
	const sweepSteps = 7
	round := 0
	untilItSurvives(p, start, publishing, func(j job) {
		sweep := j
		sweep.mode = commit.Create
		round++
		if err := sweep.master(storagetest.Dying(j.Store, 1+round%sweepSteps)).Discard(j.Context()); err != nil {
			j.Want(err, storagetest.ErrInjected)
		}
		j.wantSoundPartitions(after)
		j.Must(sweep.discard())
		if !maps.Equal(j.table(), tableBefore) {
			j.wantTable(after)
			return
		}
		j.Want(j.publish(), commit.ErrLost)
		j.Must(j.discard())
		j.wantTable(tableBefore)
	})
}

func mastersChangeATable(p storagetest.Place, start func(storagetest.Place) job, after table) {
	mastersAtOnce(p, start, func(j job) { j.wantTable(after) })
	slowMasters(p, start, func(j job) { j.wantTable(after) })
}

func jobsShareATable(p storagetest.Place) {
	for mode, marker := range map[commit.Mode]string{commit.Append: "", commit.ReplacePartitions: " ok"} {
		j := newJob(p, mode)
		j.Must(publishAtOnce(j.writing("application_1_1", "y=1/m=1/part-0", "a"), j.writing("application_1_2", "y=1/m=2/part-0", "b")))
		j.wantTable(table{"out": "ok", "out/y=1/m=1": "a" + marker, "out/y=1/m=2": "b" + marker})
	}
}

func onlyATablesPartitionsAreReplaced(p storagetest.Place) {
	for _, name := range []string{"day=2/notes.txt", "day=2/hour=1/part-0", "day=3", "date=1/part-0", "part-00000"} {
		j := tableJob(p, commit.ReplacePartitions)
		j.Write("out/"+name, []byte("theirs"))
		before := j.table()
		maps.DeleteFunc(before, func(folder, _ string) bool { return isHidden(folder) })
		j.Want(j.publish(), commit.ErrForeign)
		j.Must(j.discard())
		j.wantTable(before)
	}
}

func aChangedTableIsOverwritten(p storagetest.Place) {
	for mode := range tablesAfter {
		j := newJob(p, commit.Create)
		j.Must(j.writing("application_1_1", "day=1/part-0", "a", "day=2/part-0", "b").publish())
		j.mode = mode
		j.Must(j.writing("application_1_2", "day=2/part-0", "c", "day=2/side.txt", "d").publish())
		j.mode = commit.Overwrite
		notes := j.Write("out/day=1/notes.txt", []byte("theirs"))
		j.Want(j.master(j.Store).CheckVacant(j.Context()), commit.ErrNotReplaceable)
		j.Must(j.Store.RemoveAll(j.Context(), notes))
		j.Must(j.writing("application_1_3", "day=3/part-0", "e").publish())
		j.wantTable(table{"out": "ok", "out/day=3": "e"})
	}
}

func fileAddedWhileReplacing(p storagetest.Place) {
	addBeforeEachChange(p, func(p storagetest.Place) job {
		j := tableJob(p, commit.ReplacePartitions)
		j.check = func(_ context.Context, _ storage.Path, files []commit.File) error {
			if slices.ContainsFunc(files, func(file commit.File) bool { return file.Name == "part-7" }) {
				return commit.ErrNotReplaceable
			}
			return nil
		}
		return j
	}, "out/day=2/part-7")
}

func slowMasterAfterASweep(p storagetest.Place, start func(storagetest.Place) job, after table) {
	for changes, overtaken := 1, true; overtaken; changes++ {
		j := start(p)
		var sweep error
		overtaken = false
		slow := storagetest.Overtaken(j.Store, changes, func() { overtaken, sweep = true, j.discard() })
		err := j.master(slow).Publish(j.Context(), j.winners)
		j.Must(errors.Join(sweep, j.discard()))
		if got := j.table(); !maps.Equal(got, after) && (err == nil || !maps.Equal(got, tableBefore)) {
			j.Fatalf("overtaken at change %d, Publish gave %v and left %q", changes, err, got)
		}
	}
}

// Publish's error must say truly whether the change is whole, and otherwise lead to its undoing.
func noRoomWhileChangingATable(p storagetest.Place, start func(storagetest.Place) job, after table) {
	flat := isFlat(p)
	for change := 1; ; change++ {
		j := start(p)
		err := j.master(storagetest.Failing(j.Store, change, syscall.EDQUOT)).Publish(j.Context(), j.winners)
		if flat && err != nil && !errors.Is(err, commit.ErrPublished) && !errors.Is(err, commit.ErrForeign) {
			err = j.publish() // The verdict, and removing earlier files, are retried.
			j.Must(err)
			j.wantTable(after)
			continue
		}
		j.Must(j.discard())
		switch {
		case err == nil:
			j.wantTable(after)
			return
		case errors.Is(err, commit.ErrPublished):
			j.wantTable(after)
		default:
			j.Want(err, commit.ErrForeign)
			j.wantTable(tableBefore)
		}
	}
}

func otherLayoutsAreRefused(p storagetest.Place) {
	for mode := range tablesAfter {
		names := []string{"c=1/part-0.parquet", "day=1/h=1/part-0.parquet", "day=2/part-0", "day=2/part-0.csv.gz"}
		if mode == commit.Append {
			names = append(names, "part-0.parquet")
		}
		j := newJob(p, mode)
		j.Write("out/day=1/part-0.snappy.parquet", []byte("old"))
		for _, name := range names {
			j.Want(j.writing("", name, "new").publish(), commit.ErrNotReplaceable)
			j.Must(j.discard())
			j.wantTable(table{"out/day=1": "old"})
		}
		j.Must(j.writing("", "day=2/part-0.parquet", "new").publish())
		j.Write("out/_delta_log/0.json", nil)
		j.Want(j.master(j.Store).CheckVacant(j.Context()), commit.ErrNotReplaceable)
	}
}
