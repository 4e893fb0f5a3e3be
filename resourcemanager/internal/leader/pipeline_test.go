package leader

import (
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func TestALastingBacklogDelaysGrantsButDoesNotStopThem(t *testing.T) {
	r := newRig(t, 1)
	app := r.submit()
	link, _ := r.connect(app)
	// This fills a command, as a few large submissions would, and is then refused.
	large := &statepb.Operation{Kind: &statepb.Operation_Claim{Claim: &statepb.Claim{Name: strings.Repeat("x", fullCommand)}}}
	var committing []*statepb.Command
	commitOneAtEachTick := func(duration time.Duration) {
		for range duration / Tick {
			r.clock = r.clock.Add(Tick)
			r.Advance(r.clock)
			r.beats["node-1"]()
			for len(r.pipeline.gathered) < 3*MaxInFlight {
				r.propose(large, nil)
			}
			committing = append(committing, r.Flush()...)
			r.Apply(r.Term(), committing[0])
			committing = committing[1:]
		}
	}
	r.demand(link, 1, 0)
	commitOneAtEachTick(Tick)
	r.require(link.app.planned.taskCount == 0, "a grant was added to a new backlog")
	commitOneAtEachTick(4 * time.Second)
	r.require(len(app.Containers) == 2, "the application has %d containers, want its master and a task", len(app.Containers))
}
