package committest

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

// earlier has a name that the new output takes over, one that it lacks, and a
// file where it has a directory.
var earlier = map[string]string{"out/part-0": "earlier", "out/part-7": "earlier", "out/side": "earlier", "out/_SUCCESS": ""}

func runOverwritingJob(parent storagetest.Place) job {
	return runJobOver(parent, "out/part-0", "out/part-7", "out/side")
}

// runJobOver runs a job whose output holds these of the earlier files.
func runJobOver(parent storagetest.Place, names ...string) job {
	j := newJob(parent, commit.Overwrite)
	var files []string
	for _, name := range names {
		files = append(files, strings.TrimPrefix(name, "out/"), earlier[name])
	}
	first := j
	first.application = "application_1_0"
	j.Must(first.master(j.Store).Begin(j.Context()))
	first.winners = first.attempt("a", files...)
	j.Must(first.publish())
	return j.run()
}

// wantEarlierOrWhole takes the place of wantAbsentOrWhole.
func (j job) wantEarlierOrWhole() {
	j.Helper()
	files := j.output()
	if _, marked := files["out/_SUCCESS"]; marked {
		files["out/_SUCCESS"] = "" // It may be a tombstone, but then nothing else has changed yet.
	}
	if !maps.Equal(files, earlier) {
		j.wantAbsentOrWhole()
	}
}

func (j job) output() map[string]string {
	files := j.Files()
	maps.DeleteFunc(files, func(name, _ string) bool { return !strings.HasPrefix(name, "out/") })
	return files
}

func deathWhileOverwriting(p storagetest.Place) {
	untilItSurvives(p, runOverwritingJob, publishing, func(j job) {
		j.wantEarlierOrWhole()
		j.Must(j.publish())
		j.WantFiles(published)
	})
}

// An embedded cluster that is killed outright has no next master, only a sweep.
// Every other time, the user recovers the output first.
func sweepAfterDeathWhileOverwriting(p storagetest.Place) {
	round := 0
	untilItSurvives(p, runOverwritingJob, publishing, func(j job) {
		if round++; round%2 == 0 {
			j.recover()
		}
		j.mode = commit.Create
		j.Must(j.discard())
		if !maps.Equal(j.Files(), earlier) {
			j.WantFiles(published)
		}
	})
}

func (j job) recover() {
	j.Helper()
	out := j.Dir.Join("out")
	if err := commit.CheckVacant(j.Context(), j.Store, out, commit.Overwrite); err != nil && !strings.Contains(err.Error(), "fs recover") {
		j.Fatalf("the refusal does not say what to do: %v", err)
	}
	ended, err := commit.Recover(j.Context(), j.Store, out)
	j.Must(err)
	files := j.output()
	isNew := maps.Equal(files, published)
	if !isNew && !maps.Equal(files, earlier) || len(ended) > 0 && ended[0].Published != isNew {
		j.Fatalf("after the recovery %v the output is %q", ended, files)
	}
}

func fileAddedWhileOverwriting(p storagetest.Place) {
	addBeforeEachChange(p, runOverwritingJob, "out/notes.txt")
}

// addBeforeEachChange has another program write a file, which the commit must not delete.
func addBeforeEachChange(p storagetest.Place, start func(storagetest.Place) job, name string) {
	for changes, added := 1, true; added; changes++ {
		j := start(p)
		var failure error
		added = false
		slow := storagetest.Overtaken(j.Store, changes, func() {
			file := j.Dir.Join(name)
			added, failure = true, storage.MkdirAll(j.Context(), j.Store, file.Dir())
			failure = errors.Join(failure, storage.WriteFile(j.Context(), j.Store, file, []byte("theirs")))
		})
		stuck := j.master(slow).Publish(j.Context(), j.winners) != nil && j.discard() != nil
		j.Must(failure)
		if added && j.output()[name] != "theirs" {
			j.Fatalf("with a file added before change %d the output is %q", changes, j.output())
		}
		if stuck && isFlat(p) {
			j.Must(j.Store.RemoveAll(j.Context(), j.Dir.Join(name)))
			j.recover()
		}
	}
}

func mastersOverwriteAtOnce(p storagetest.Place) {
	mastersAtOnce(p, runOverwritingJob, job.wantPublished)
}

// A tombstoneGuard fails the test if an upload is aborted while the earlier file that it is to replace is there.
type tombstoneGuard struct {
	storage.Uploader
	job job
}

func (g tombstoneGuard) AbortUpload(ctx context.Context, upload storage.Upload) error {
	if upload.Path == g.job.Dir.Join("out/part-7") && g.job.output()["out/part-7"] == earlier["out/part-7"] {
		g.job.Error("another master's tombstone was aborted before its file had gone")
	}
	return g.Uploader.AbortUpload(ctx, upload)
}

// A master dies with its tombstone under way, and the next starts again from the markers.
func tombstonesAreEndedAfterTheirFiles(p storagetest.Place) {
	uploader, ok := p.Store.(storage.Uploader)
	for changes, died := 1, ok; died; changes++ {
		j := runJobOver(p, "out/part-7")
		died = j.master(storagetest.Dying(j.Store, changes)).Publish(j.Context(), j.winners) != nil &&
			j.output()["out/part-7"] == earlier["out/part-7"]
		j.Must(j.master(tombstoneGuard{uploader, j}).Publish(j.Context(), j.winners))
		j.wantPublished()
	}
}

// Files are removed side by side, so only a lone one is sure to have its turn.
func slowMasterOverwrites(p storagetest.Place) {
	for _, leftOver := range []string{"out/part-7", "out/side"} {
		slowMasters(p, func(p storagetest.Place) job { return runJobOver(p, "out/part-0", leftOver) }, job.wantPublished)
	}
}

// By the time the slow master wakes, a later job has used a left-over name again.
func slowMasterSparesALaterJob(p storagetest.Place) {
	for changes, overtaken := 1, true; overtaken; changes++ {
		j := runJobOver(p, "out/part-0", "out/part-7")
		var successor error
		overtaken = false
		slow := storagetest.Overtaken(j.Store, changes, func() {
			overtaken, successor = true, j.publish()
			j.Write("out/part-7", []byte("later"))
		})
		if err := j.master(slow).Publish(j.Context(), j.winners); !errors.Is(err, commit.ErrForeign) {
			j.Must(err)
		}
		j.Must(successor)
		if overtaken && j.output()["out/part-7"] != "later" {
			j.Fatalf("after a stall before change %d the output is %q", changes, j.output())
		}
	}
}

func failureKeepsTheEarlierOutput(p storagetest.Place) {
	j := runOverwritingJob(p)
	j.Must(j.discard())
	j.WantFiles(earlier)

	j.loseAFile()
	j.Want(j.publish(), commit.ErrLost)
	j.Must(j.discard())
	j.WantFiles(earlier)
}

func onlyOutputsAreOverwritten(p storagetest.Place) {
	for _, name := range []string{"out", "out/theirs", "out/part-0", "out/sub/_SUCCESS"} {
		j := newJob(p, commit.Overwrite).run()
		j.Write(name, []byte("theirs"))
		j.Want(j.master(j.Store).CheckVacant(j.Context()), commit.ErrNotReplaceable)
		j.Want(j.publish(), commit.ErrForeign)
		j.Must(j.discard())
		j.WantFiles(map[string]string{name: "theirs"})
	}
	for _, folder := range []string{"out", "elsewhere"} {
		j := newJob(p, commit.Overwrite)
		j.Must(storage.MkdirAll(j.Context(), j.Store, j.Dir.Join(folder)))
		j.Must(j.run().publish())
		j.WantFiles(published)
	}
}

// The files are older than the output, and come straight after its job's end.
func movedFilesAreNotOverwritten(p storagetest.Place) {
	for _, name := range []string{"notes.txt", "part-00007", "side/notes.txt"} {
		j := runJob(p)
		theirs := j.Write("theirs", []byte("theirs"))
		j.Must(j.publish())
		out := j.Dir.Join("out")
		check := func() error { return commit.CheckVacant(j.Context(), j.Store, out, commit.Overwrite) }
		j.Must(check())

		j.Must(j.Store.Rename(j.Context(), theirs, out.Join(name)))
		if err := check(); !errors.Is(err, commit.ErrNotReplaceable) || !strings.Contains(err.Error(), name) {
			j.Fatalf("with %s moved in: %v", name, err)
		}
		j.Must(j.Store.Rename(j.Context(), out.Join(name), theirs))
		j.Must(check())

		j.Write("out/part-0", []byte("corrected by hand"))
		j.Want(check(), commit.ErrNotReplaceable)
	}
}

func plainPartsAreOverwritten(p storagetest.Place) {
	p.Write("out/part-00000", []byte("earlier"))
	p.Write("out/_SUCCESS", nil)
	j := job{Place: p, mode: commit.Overwrite}.run()
	j.Must(j.publish())
	j.WantFiles(published)
}
