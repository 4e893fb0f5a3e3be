package committest

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

// These cases are about S3, where an upload can vanish while a commit is broken off.

// loseUpload aborts the upload of part-1, as a lifecycle rule would.
func (j job) loseUpload() {
	file := j.winners[1]
	var handle struct{ Upload string }
	j.Must(json.Unmarshal(file.Handle, &handle))
	j.Must(j.Store.(storage.Uploader).AbortUpload(j.Context(), storage.Upload{Path: j.Dir.Join("out").Join(file.Name), ID: handle.Upload}))
}

// The commit is ended by the user's recovery, and then by the next master.
func uploadLostWhileOverwriting(p storagetest.Place) {
	if !isFlat(p) {
		return
	}
	recovery := func(j job) error {
		_, err := commit.Recover(j.Context(), j.Store, j.Dir.Join("out"))
		return err
	}
	successor := func(j job) error {
		err := j.publish()
		j.Must(j.discard())
		if errors.Is(err, commit.ErrLost) && !errors.Is(err, commit.ErrHalfReplaced) {
			return nil
		}
		return err
	}
	for _, end := range []func(job) error{recovery, successor} {
		halfReplaced := 0
		untilItSurvives(p, runOverwritingJob, publishing, func(j job) {
			before := j.output()
			j.loseUpload()
			err := end(j)
			after := j.output()
			if maps.Equal(after, published) {
				j.Must(err)
				return
			}
			for name, content := range before {
				if content == "earlier" && after[name] != content {
					j.Fatalf("the output went from %q to %q", before, after)
				}
			}
			reading := commit.CheckReadable(j.Context(), j.Store.(storage.Uploader), []storage.Path{j.Dir.Join("out/part-7")})
			if _, marked := after["out/_SUCCESS"]; marked || maps.Equal(before, earlier) {
				j.Must(err)
				j.Must(reading)
				j.WantFiles(earlier)
				j.Must(j.master(j.Store).CheckVacant(j.Context()))
			} else {
				j.Want(err, commit.ErrHalfReplaced)
				j.Want(reading, commit.ErrHalfReplaced)
				j.Want(recovery(j), commit.ErrHalfReplaced)
				j.Must(j.Store.RemoveAll(j.Context(), j.Dir.Join("out")))
				j.Must(recovery(j))
				j.Must(j.master(j.Store).CheckVacant(j.Context()))
				halfReplaced++
			}
		})
		if halfReplaced == 0 {
			p.Error("no upload was lost in the middle of the commit")
		}
	}
}

// A watchedStore calls a function before it reads a label or removes a file, and fails if that does.
type watchedStore struct {
	storage.Uploader
	before func(request string) error
}

func (s watchedStore) Label(ctx context.Context, p storage.Path) (string, error) {
	if err := s.before("label " + p.Base()); err != nil {
		return "", err
	}
	return s.Uploader.Label(ctx, p)
}

func (s watchedStore) RemoveFile(ctx context.Context, p storage.Path) error {
	if err := s.before("remove " + p.Base()); err != nil {
		return err
	}
	return s.Uploader.RemoveFile(ctx, p)
}

// A table's files are removed with no upload, so no clean-up stops that. The slow master
// sees the verdict when it comes to the marker, and no verdict when it comes to the files.
func slowMasterSparesAKeptOutput(p storagetest.Place) {
	if !isFlat(p) {
		return
	}
	j := newJob(p, commit.Append).writing("application_1_0", "part-0", "earlier", "part-7", "earlier")
	j.Must(j.publish())
	table := j.output()
	j.application, j.mode = "", commit.Overwrite
	j = j.run()

	store := j.Store.(storage.Uploader)
	decided, cleanUp := make(chan struct{}), make(chan struct{})
	decide, goOn := sync.OnceFunc(func() { close(decided) }), sync.OnceFunc(func() { close(cleanUp) })
	var successor sync.WaitGroup
	var failure error
	defer successor.Wait()
	defer goOn()
	looks := 0
	slow := watchedStore{store, func(request string) error {
		if request != "label whole" {
			return nil
		}
		if looks++; looks > 1 {
			goOn()
			successor.Wait()
			return nil
		}
		successor.Go(func() {
			defer decide()
			j.loseUpload()
			failure = j.master(watchedStore{store, func(request string) error {
				if request == "remove open" {
					decide()
					<-cleanUp
				}
				return nil
			}}).Discard(j.Context())
		})
		<-decided
		return nil
	}}
	j.Want(j.master(slow).Publish(j.Context(), j.winners), commit.ErrLost)
	if looks < 2 {
		j.Fatalf("the slow master looked at the verdict %d times", looks)
	}
	j.Must(failure)
	j.WantFiles(table)
}

// Hadoop's marker has no label, and nor has one that a user makes to get at the files.
func markerAddedWhileOverwriting(p storagetest.Place) {
	if !isFlat(p) {
		return
	}
	overHadoops := func(parent storagetest.Place) job {
		j := newJob(parent, commit.Overwrite)
		j.Write("out/part-00000", []byte("earlier"))
		j.Write("out/_SUCCESS", nil)
		return j.run()
	}
	added := false
	untilItSurvives(p, overHadoops, publishing, func(j job) {
		files := j.output()
		if _, marked := files["out/_SUCCESS"]; !marked && files["out/part-0"] == "winner" && !added {
			j.Write("out/_SUCCESS", nil)
			added = true
		}
		j.Must(j.publish())
		j.WantFiles(published)
	})
	if !added {
		p.Error("no marker was added in the middle of the commit")
	}
}

// The first job's record of its publication arrives after its clean-up.
func lateRecordBeforeARecovery(p storagetest.Place) {
	if !isFlat(p) {
		return
	}
	afterALateRecord := func(parent storagetest.Place) job {
		j := runOverwritingJob(parent)
		late := storagetest.Overtaken(j.Store, 1, func() { j.Must(j.discard()) })
		j.Want(j.master(late).Publish(j.Context(), j.winners), commit.ErrLost)
		j.application = "application_1_2"
		return j.run()
	}
	untilItSurvives(p, afterALateRecord, publishing, func(j job) {
		ended, err := commit.Recover(j.Context(), j.Store, j.Dir.Join("out"))
		j.Must(err)
		if !slices.Contains(ended, commit.Recovery{Application: "application_1_1"}) {
			j.Errorf("the recovery %v did not meet the late record", ended)
		}
		j.WantFiles(published)
	})
}

// The record outlasts the commit here. Neither a failed request nor a later change makes that a loss.
func deathWhileCleaningUp(p storagetest.Place) {
	if !isFlat(p) {
		return
	}
	j := runOverwritingJob(p)
	store, out := j.Store.(storage.Uploader), j.Dir.Join("out")
	var cleaning atomic.Bool
	dying := watchedStore{store, func(request string) error {
		if request == "remove open" {
			cleaning.Store(true)
		} else if cleaning.Load() {
			return storagetest.ErrInjected
		}
		return nil
	}}
	j.Want(j.master(dying).Publish(j.Context(), j.winners), commit.ErrPublished)

	flaky := watchedStore{store, func(request string) error {
		if request == "label _SUCCESS" {
			return storagetest.ErrInjected
		}
		return nil
	}}
	if err := j.master(flaky).Publish(j.Context(), j.winners); !errors.Is(err, storagetest.ErrInjected) || errors.Is(err, commit.ErrLost) {
		j.Errorf("with no answer about the marker, the successor got %v", err)
	}
	_, err := commit.Recover(j.Context(), flaky, out)
	j.Want(err, storagetest.ErrInjected)

	j.Must(store.RemoveFile(j.Context(), out.Join(commit.SuccessMarker)))
	want := j.output()
	_, err = commit.Recover(j.Context(), store, out)
	j.Must(err)
	j.WantFiles(want)
}
