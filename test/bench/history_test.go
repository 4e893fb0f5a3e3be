//go:build bench

package bench

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/testbed"
)

// TestHistory ends 100,000 applications on a real ResourceManager, and compares its
// memory and its listings with those at a tenth of that. There are no nodes: each
// application fails by its timeout.
func TestHistory(t *testing.T) {
	c := harness.New(t).StartDev(harness.DevOptions{Nodes: harness.NoNodes, RMSettings: "maxSubmissionsPerHour: 1000000"})
	all := scaled(100_000)
	endApplications(c, 0, all/10)
	small := measureHistory(c)
	endApplications(c, all/10, all)
	large := measureHistory(c)

	work := fmt.Sprintf("History of %d ÷ %d", all, all/10)
	judged := standings{t: t, work: work}
	for _, name := range slices.Sorted(maps.Keys(listings)) {
		timings = append(timings, []string{work, name, seconds(large.times[name]), seconds(small.times[name]) + " at a tenth", "", ""})
		judged.judge("Time of "+name, ratio(large.times[name], small.times[name]), listings[name].goal)
	}
	timings = append(timings, []string{work, "ResourceManager", "", mebibytes(small.memory) + " at a tenth", "", mebibytes(large.memory)})
	judged.judge("The ResourceManager's memory", ratio(large.memory, small.memory), atMost(1.5))
	if listed := harness.JSON[[]struct{ ID string }](c.Sandbox, "app", "list", "--all"); len(listed) != all {
		t.Errorf("%d of %d applications are listed", len(listed), all)
	}
}

var listings = map[string]struct {
	flags []string
	rows  int
	goal  target
}{
	"the newest 50":         {[]string{"--all", "--limit=50"}, 50, atMost(2)},
	"one early queue's":     {[]string{"--all", "--queue=early"}, 1, atMost(2)},
	"a search of all names": {[]string{"--all", "--name=job 0."}, 1, target{}},
}

// endApplications returns once memory has only the latest.
func endApplications(c *harness.Cluster, from, to int) {
	const batch, keepEnded = 2000, 1000
	c.MustRun("queue", "apply", c.Write("queues.yaml", "queues: [{name: default}, {name: early}]"))
	leader := dialLeader(c)
	for first := from; first < to; first += batch {
		var group errgroup.Group
		group.SetLimit(200)
		for i := first; i < min(first+batch, to); i++ {
			group.Go(func() error {
				request := testbed.Plain(fmt.Sprintf("job %d.", i), 128*units.MiB, "true")
				request.Spec.Timeout = durationpb.New(time.Millisecond)
				// Requests are remembered until they expire, which is not what is measured here.
				request.RequestExpires = timestamppb.New(time.Now().Add(10 * time.Second))
				if i == 0 {
					request.Spec.Queue = "early"
				}
				_, err := leader.Submit(c.T.Context(), request)
				return err
			})
		}
		must(c.T, group.Wait())
		c.Await("the batch to be in the history", func() bool {
			page, err := leader.ListApplications(c.T.Context(), &heddlev1.ListApplicationsRequest{
				IncludeEnded: true, PageSize: 1, Filter: &heddlev1.ApplicationFilter{Name: fmt.Sprintf("job %d.", first-batch)},
			})
			return err == nil && len(page.GetApplications()) == 0
		})
	}
	c.Await("memory to have only the latest", func() bool { return len(c.Apps(true)) <= keepEnded })
}

func dialLeader(c *harness.Cluster) failover.Client {
	config, err := api.LoadClientConfig(c.ClientFile())
	must(c.T, err)
	credentials, err := identity.Load(config.Credentials, identity.User)
	must(c.T, err)
	leader, err := failover.Dial(config.ResourceManagers, credentials)
	must(c.T, err)
	c.T.Cleanup(func() { leader.Close() })
	return leader.Client()
}

type historyFigures struct {
	times  map[string]time.Duration
	memory units.Bytes
}

// measureHistory takes the median time of each listing, and then the ResourceManager's anonymous memory.
func measureHistory(c *harness.Cluster) historyFigures {
	figures := historyFigures{times: map[string]time.Duration{}}
	for name, listing := range listings {
		var times []time.Duration
		for range 2**rounds + 1 {
			start := time.Now()
			rows := harness.JSON[[]struct{ ID string }](c.Sandbox, append([]string{"app", "list"}, listing.flags...)...)
			times = append(times, time.Since(start))
			if len(rows) != listing.rows {
				c.T.Errorf("%s are %d, not %d", name, len(rows), listing.rows)
			}
		}
		slices.Sort(times)
		figures.times[name] = times[len(times)/2]
	}
	figures.memory = measure(c.T, []int{c.Pid(c.Leader())}, func() {}).anonymous
	return figures
}
