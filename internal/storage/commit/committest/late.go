package committest

import (
	"maps"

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
		j := runJob(p)
		j.Must(j.discard())
		j.loseAFile()
		j.Want(j.publish(), commit.ErrLost)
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
