package leader

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
)

var seeds = flag.Uint64("seeds", 40, "how many random clusters to try")

// Whatever the mix, once demand stops changing the killing stops too, and no
// queue that wants a plain container is left a whole one short of its guarantee.
func TestPreemptionMeetsGuaranteesAndComesToRest(t *testing.T) {
	killed := 0
	for seed := range *seeds {
		random, s := rand.New(rand.NewPCG(seed, 0)), newStage(t)
		var script []string
		run := func(format string, args ...any) {
			script = append(script, fmt.Sprintf(format, args...))
			s.run(script[len(script)-1])
		}
		run("nodes %d 16GiB 8", 1+random.IntN(3))
		run(`queues {name: "a" guarantee: 0.5 grace {seconds: 1}}, {name: "a.x" guarantee: 0.25}, {name: "a.y" guarantee: 0.125 weight: 4}, `+
			`{name: "b" guarantee: %v grace {seconds: 2}}, {name: "c" grace {} weight: 9}`, float64(random.IntN(3))/4)
		for i := range 2 + random.IntN(4) {
			run("submit job-%d -queue %s -count %d -stubborn=%t",
				i, []string{"a.x", "a.y", "b", "c"}[random.IntN(4)], 1+random.IntN(20), random.IntN(3) > 0)
			run("pass %dms", random.IntN(2000))
		}
		kills := func() (count int) {
			for _, j := range s.jobs {
				count += j.preempted + int(j.Attempt) - 1
			}
			return count
		}
		s.play(10 * time.Second)
		settled := kills()
		s.play(10 * time.Second)
		s.require(kills() == settled, "%q: the kills went from %d to %d", script, settled, kills())
		for _, q := range s.Queues().GetQueues() {
			short := resource.Of(q.GetUsed()).Plus(resource.Of(taskSize)).Fits(resource.Of(q.GetGuarantee()))
			s.require(!short || resource.Of(q.GetWanted()).IsZero(), "%q: a queue is left short: %v", script, q)
		}
		killed += settled
	}
	if killed == 0 {
		t.Error("nothing was ever preempted")
	}
}
