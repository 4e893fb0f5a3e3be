// Package committest holds what commit must pass on every store.
package committest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

// Run tests commit in directories that it makes below root. The cases mostly wait for the store, so they run at once.
func Run(t *testing.T, store storage.Store, root storage.Path) {
	var cases sync.WaitGroup
	defer cases.Wait()
	for _, test := range []struct {
		name string
		run  func(storagetest.Place)
	}{
		{"only winners appear", onlyWinnersAppear},
		{"no files", noFiles},
		{"a changed output is told from the job's own", changedOutput},
		{"a kept file lasts until the end", keptFile},
		{"death at each step of publishing", deathWhilePublishing},
		{"death at each step of discarding", deathWhileDiscarding},
		{"masters publish at once", mastersPublishAtOnce},
		{"a foreign output is left alone", foreignOutput},
		{"a lost file leaves no output", lostFile},
		{"a slow master spares a rerun", slowMasterSparesARerun},
		{"death at each step of overwriting", deathWhileOverwriting},
		{"a sweep after death at each step of overwriting", sweepAfterDeathWhileOverwriting},
		{"an upload lost after death at each step of overwriting", uploadLostWhileOverwriting},
		{"a slow master spares an output that was kept", slowMasterSparesAKeptOutput},
		{"a marker added by hand undoes nothing", markerAddedWhileOverwriting},
		{"a late record does not hinder a later job's recovery", lateRecordBeforeARecovery},
		{"a commit that died in its clean-up stays published", deathWhileCleaningUp},
		{"masters overwrite at once", mastersOverwriteAtOnce},
		{"tombstones are ended after their files", tombstonesAreEndedAfterTheirFiles},
		{"a slow master overwrites nothing", slowMasterOverwrites},
		{"a slow master spares a later job", slowMasterSparesALaterJob},
		{"a late request spares the next job", lateRequestSparesTheNextJob},
		{"an unfinished commit keeps other jobs out", unfinishedCommitKeepsOthersOut},
		{"a late request spares a rerun", lateRequestSparesARerun},
		{"a file added during the commit is not overwritten", fileAddedWhileOverwriting},
		{"a failure keeps the earlier output", failureKeepsTheEarlierOutput},
		{"only outputs are overwritten", onlyOutputsAreOverwritten},
		{"what is moved into an output is not overwritten", movedFilesAreNotOverwritten},
		{"an output with no fingerprint is overwritten", plainPartsAreOverwritten},
		{"table: death at each step", inTableModes(deathWhileChangingATable)},
		{"table: a sweep after death at each step", inTableModes(sweepAfterDeathWhileChangingATable)},
		{"table: masters at once, and slow ones", inTableModes(mastersChangeATable)},
		{"table: a slow master after a sweep", inTableModes(slowMasterAfterASweep)},
		{"table: no room at each step", inTableModes(noRoomWhileChangingATable)},
		{"table: another layout or format is refused", otherLayoutsAreRefused},
		{"table: a file added during the commit is not deleted", fileAddedWhileReplacing},
		{"table: an unfinished change keeps its retry out", inTableModes(unfinishedChangeKeepsItsRetryOut)},
		{"table: two jobs at once", jobsShareATable},
		{"table: only its partitions are replaced", onlyATablesPartitionsAreReplaced},
		{"table: it can still be overwritten", aChangedTableIsOverwritten},
	} {
		cases.Go(func() { t.Run(test.name, func(t *testing.T) { test.run(storagetest.NewPlace(t, store, root)) }) })
	}
}

var published = map[string]string{
	"out/part-0": "winner", "out/part-1": "", "out/side/file": "side", "out/_SUCCESS": "",
}

// A job has run its tasks, one of them twice.
type job struct {
	storagetest.Place
	winners []commit.File
	mode    commit.Mode
	check   func(context.Context, storage.Path, []commit.File) error
	// application is empty for the job under test.
	application string
}

// newJob has a folder of its own below parent.
func newJob(parent storagetest.Place, mode commit.Mode) job {
	return job{Place: storagetest.NewPlace(parent.T, parent.Store, parent.Dir), mode: mode}
}

func runJob(parent storagetest.Place) job { return newJob(parent, commit.Create).run() }

func (j job) run() job {
	output := j.master(j.Store)
	j.Must(output.CheckVacant(j.Context()))
	j.Must(output.Begin(j.Context()))
	j.attempt("loser", "part-0", "loser")
	j.winners = append(j.attempt("a", "part-0", "winner"), j.attempt("b", "part-1", "", "side/file", "side")...)
	return j
}

func (j job) master(store storage.Store) *commit.Output {
	application := cmp.Or(j.application, "application_1_1")
	output, err := commit.NewIn(store, j.Dir.Join("out"), application, commit.Options{Mode: j.mode, CheckPartition: j.check})
	j.Must(err)
	return output
}

func (j job) attempt(name string, namesAndContents ...string) []commit.File {
	attempt := j.master(j.Store).Attempt(name)
	defer attempt.Abort(j.Context())
	for i := 0; i < len(namesAndContents); i += 2 {
		w, err := attempt.Create(j.Context(), namesAndContents[i])
		j.Must(err)
		_, err = io.WriteString(w, namesAndContents[i+1])
		j.Must(err)
	}
	files, err := attempt.Finish()
	j.Must(err)
	return files
}

func (j job) publish() error { return j.master(j.Store).Publish(j.Context(), j.winners) }
func (j job) discard() error { return j.master(j.Store).Discard(j.Context()) }

func isFlat(p storagetest.Place) bool {
	_, flat := p.Store.(storage.Uploader)
	return flat
}

// wantAbsentOrWhole allows S3 a part of the output, so long as it is unmarked.
func (j job) wantAbsentOrWhole() {
	j.Helper()
	files := j.output()
	_, marked := files["out/_SUCCESS"]
	if (marked || !isFlat(j.Place) && len(files) > 0) && !maps.Equal(files, published) {
		j.Fatalf("the output is %q", files)
	}
}

func onlyWinnersAppear(p storagetest.Place) {
	j := runJob(p)
	output := j.master(j.Store)
	j.Must(output.CheckVacant(j.Context()))
	j.Must(output.Begin(j.Context())) // as a second master does
	j.Must(j.publish())
	j.WantFiles(published)
	j.Want(output.CheckVacant(j.Context()), commit.ErrExists)

	_, err := output.Attempt("straggler").Create(j.Context(), "part-0")
	j.Want(err, commit.ErrNotBegun)
	j.Must(j.publish())
	j.Must(j.discard())
	j.WantFiles(published)
}

func noFiles(p storagetest.Place) {
	j := runJob(p)
	j.winners = nil
	j.Must(j.publish())
	j.Must(j.publish())
	j.WantFiles(map[string]string{"out/_SUCCESS": ""})
}

func keptFile(p storagetest.Place) {
	j := runJob(p)
	j.Must(j.master(j.Store).Keep(j.Context(), "checkpoint", strings.NewReader("index, records")))
	successor := j.master(j.Store)
	j.Must(successor.Begin(j.Context()))
	file, err := successor.OpenKept(j.Context(), "checkpoint", int64(len("index, ")))
	j.Must(err)
	rest, err := io.ReadAll(file)
	j.Must(errors.Join(err, file.Close()))
	if string(rest) != "records" {
		j.Fatalf("read %q", rest)
	}
	j.Must(j.publish())
	_, err = successor.OpenKept(j.Context(), "checkpoint", 0)
	j.Want(err, fs.ErrNotExist)
	j.Want(successor.Keep(j.Context(), "straggler", strings.NewReader("late")), commit.ErrNotBegun)
	j.WantFiles(published)
}

// untilItSurvives runs a job for each number of changes that act can die after.
func untilItSurvives(p storagetest.Place, start func(storagetest.Place) job, act func(job, *commit.Output) error, check func(job)) {
	for changes := 1; ; changes++ {
		j := start(p)
		err := act(j, j.master(storagetest.Dying(j.Store, changes)))
		check(j)
		if err == nil && changes == 1 {
			p.Fatal("no failure was injected")
		}
		if err == nil {
			return
		}
		p.Want(err, storagetest.ErrInjected)
	}
}

func publishing(j job, master *commit.Output) error { return master.Publish(j.Context(), j.winners) }

func deathWhilePublishing(p storagetest.Place) {
	untilItSurvives(p, runJob, publishing,
		func(j job) {
			j.wantAbsentOrWhole()
			j.Must(j.publish())
			j.WantFiles(published)
		})
}

func deathWhileDiscarding(p storagetest.Place) {
	untilItSurvives(p, runJob, func(j job, dying *commit.Output) error { return dying.Discard(j.Context()) },
		func(j job) {
			j.Must(j.discard())
			j.WantFiles(nil)
			j.Must(j.master(j.Store).CheckVacant(j.Context()))
		})
}

// mastersAtOnce has three masters publish each of three jobs.
func mastersAtOnce(p storagetest.Place, start func(storagetest.Place) job, check func(job)) {
	for range 3 {
		j := start(p)
		j.Must(publishAtOnce(j, j, j))
		check(j)
	}
}

func (j job) wantPublished() { j.WantFiles(published) }

func mastersPublishAtOnce(p storagetest.Place) { mastersAtOnce(p, runJob, job.wantPublished) }

func publishAtOnce(jobs ...job) error {
	errs := make([]error, len(jobs))
	var masters sync.WaitGroup
	for i, j := range jobs {
		masters.Go(func() { errs[i] = j.publish() })
	}
	masters.Wait()
	return errors.Join(errs...)
}

// slowMasters has a master stand still before each of its changes in turn, while its successor does all.
func slowMasters(p storagetest.Place, start func(storagetest.Place) job, check func(job)) {
	for changes, overtaken := 1, true; overtaken; changes++ {
		j := start(p)
		var successor error
		overtaken = false
		slow := storagetest.Overtaken(j.Store, changes, func() { overtaken, successor = true, j.publish() })
		j.Must(errors.Join(j.master(slow).Publish(j.Context(), j.winners), successor))
		check(j)
	}
}

func foreignOutput(p storagetest.Place) {
	for _, name := range []string{"out", "out/theirs", "out/part-0", "out/_SUCCESS"} {
		j := runJob(p)
		j.Write(name, []byte("theirs"))
		j.Want(j.publish(), commit.ErrForeign)
		j.Must(j.discard())
		j.WantFiles(map[string]string{name: "theirs"})
	}
}

func lostFile(p storagetest.Place) {
	j := failedCommit(p)
	j.Must(j.discard())
	j.WantFiles(nil)
}

// failedCommit has tried to publish with one of its files lost.
func failedCommit(p storagetest.Place) job {
	j := runJob(p)
	j.Must(j.discard())
	j.loseAFile()
	j.Want(j.publish(), commit.ErrLost)
	return j
}

// A slow master takes back its files after its successor did, and a rerun has published.
func slowMasterSparesARerun(p storagetest.Place) {
	for changes, overtaken := 1, true; overtaken; changes++ {
		j := failedCommit(p)
		var successor error
		overtaken = false
		slow := storagetest.Overtaken(j.Store, changes, func() {
			overtaken, successor = true, j.discard()
			j.Write("out/part-0", []byte("rerun"))
			j.Write("out/part-1", []byte("rerun"))
		})
		j.Must(errors.Join(j.master(slow).Discard(j.Context()), successor))
		if overtaken {
			j.WantFiles(map[string]string{"out/part-0": "rerun", "out/part-1": "rerun"})
		}
	}
}

// loseAFile writes all but one of the winners again, after they were discarded.
func (j *job) loseAFile() {
	j.Must(j.master(j.Store).Begin(j.Context()))
	j.winners = append(j.attempt("again", "part-0", "winner", "part-1", ""), j.winners[2])
}

func changedOutput(p storagetest.Place) {
	j := runJob(p)
	j.Must(j.publish())
	check := func(application string, ended time.Time) error {
		return commit.CheckUnchanged(j.Context(), j.Store, j.Dir.Join("out"), application, ended)
	}
	j.Must(check("application_1_1", time.Now()))
	if check("application_1_0", time.Now().Add(-time.Hour)) == nil {
		j.Error("the output passes for an earlier job's")
	}
	j.Must(j.Store.RemoveAll(j.Context(), j.Dir.Join("out/part-0")))
	if check("application_1_1", time.Now()) == nil {
		j.Error("the output passes without one of its parts")
	}
}
