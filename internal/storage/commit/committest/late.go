package committest

import (
	"errors"
	"maps"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

// Each request in turn arrives only after the next job has written the earlier output again, byte for byte.
func lateRequestSparesTheNextJob(p storagetest.Place) {
	want := map[string]string{"out/part-0": "earlier", "out/part-7": "earlier", "out/_SUCCESS": ""}
	for change, arrived := 1, true; arrived; change++ {
		j := runJobOver(p, "out/part-0", "out/part-7")
		delayed, arrive := storagetest.Delayed(j.Store, change)
		_ = j.master(delayed).Publish(j.Context(), j.winners)
		j.Must(j.publish())
		j.Must(j.writing("application_1_2", "part-0", "earlier", "part-7", "earlier").publish())
		arrived = arrive()
		if !maps.Equal(j.output(), want) {
			j.Fatalf("after change %d has arrived the output is %q", change, j.output())
		}
		j.Must(j.master(j.Store).CheckVacant(j.Context()))
	}
}

// A failed commit takes back its files, and a rerun writes the same ones.
func lateRequestSparesARerun(p storagetest.Place) {
	for change, arrived := 1, true; arrived; change++ {
		j := failedCommit(p)
		delayed, arrive := storagetest.Delayed(j.Store, change)
		_ = j.master(delayed).Discard(j.Context())
		j.Must(j.discard())
		j.Must(j.writing("application_1_2", "part-0", "winner", "part-1", "", "side/file", "side").publish())
		arrived = arrive()
		if !maps.Equal(j.output(), published) {
			j.Fatalf("after change %d has arrived the output is %q", change, j.output())
		}
	}
}

// The requests of a commit that has not cleaned up can still take effect on S3.
func unfinishedCommitKeepsOthersOut(p storagetest.Place) {
	if !isFlat(p) {
		return
	}
	j := runOverwritingJob(p)
	j.Want(j.master(storagetest.Dying(j.Store, 1)).Publish(j.Context(), j.winners), storagetest.ErrInjected)
	next := j
	next.application = "application_1_2"
	j.Want(next.master(j.Store).CheckVacant(j.Context()), commit.ErrInFlight)
	j.recover()
	j.Must(next.master(j.Store).CheckVacant(j.Context()))
}

func unfinishedChangeKeepsItsRetryOut(p storagetest.Place, start func(storagetest.Place) job, _ table) {
	j := start(p)
	j.Want(j.master(storagetest.Dying(j.Store, 1)).Publish(j.Context(), j.winners), storagetest.ErrInjected)
	j.Must(j.writing("application_1_2", "day=4/part-0", "other").publish())
	if uploader, flat := j.Store.(storage.Uploader); flat {
		read := func(name string) error {
			return commit.CheckReadable(j.Context(), uploader, []storage.Path{j.Dir.Join(name)})
		}
		j.Must(read("out/day=1/part-00000"))
		if err := read("out/day=2/000001_0"); (err != nil) != (j.mode == commit.ReplacePartitions) {
			j.Errorf("reading a partition that the commit writes gave %v", err)
		}
	}

	retry := j.writing("application_1_3", "day=2/part-0", "same")
	j.Want(retry.publish(), commit.ErrInFlight)
	j.Must(errors.Join(retry.discard(), j.discard()))
}
