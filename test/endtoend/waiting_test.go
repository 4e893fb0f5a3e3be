package endtoend

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestTwentyJobsShareOneSmallNode(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	var jobs []*probe
	var clients []*harness.Command
	for i := range 20 {
		job := newProbe(c.Sandbox, fmt.Sprint("job", i), "hold")
		jobs, clients = append(jobs, job), append(clients, job.start())
	}
	for i, client := range clients {
		client.Await("a running map, or the limit that holds the job", func() bool {
			_, reason, _ := strings.Cut(client.Stderr(), "Waiting: ")
			return jobs[i].holding() || strings.Contains(reason, "2GiB")
		})
	}
	for _, job := range jobs {
		job.release()
	}
	for i, job := range jobs {
		clients[i].MustSucceed()
		job.assertOutput()
	}
	c.AwaitIdle()
}

func TestATaskAsLargeAsTheOnlyNodeIsRefused(t *testing.T) {
	t.Parallel()
	onBoth(t, harness.DevOptions{}, func(s *harness.Sandbox) {
		assertRefused(s, []refusal{{"mr wordcount in out --node-memory=2GiB --memory=2GiB", 1, says("refused", "128MiB")}})
	})
}

func TestAJobWaitsForTheFirstNode(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{Nodes: harness.NoNodes})
	job := newProbe(c.Sandbox, "job", "one")
	client := job.start()
	client.AwaitStderr("Waiting: no node has joined")
	c.AddNode("late")
	client.MustSucceed()
	job.assertOutput()
}

func TestAWaitingJobNamesTheFullDisk(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{NodeSettings: "health: {minFree: 1000TiB}"})
	client := newProbe(c.Sandbox, "job", "one").start()
	for _, fact := range []string{"Waiting: ", "node-1", c.Path(c.DevDir, "node-1", "data"), "iB free"} {
		client.AwaitStderr(fact)
	}
}

func TestAShortJobOvertakesALongOne(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	long := newProbe(c.Sandbox, "long", "nap")
	c.Write("long/in/0-nap", strings.Repeat(long.input, 10_000))
	id := long.Detach(long.args()...)
	c.Await("the long job to fill the node", func() bool { return c.Status().GetUsed().GetMilliCpus() == 2000 })

	short := newProbe(c.Sandbox, "short", "one", "two")
	short.start().MustSucceed()
	short.assertOutput()
	maps := c.App(id).GetSummary().GetStages()[0]
	if maps.GetDone() == maps.GetTasks() || maps.GetFailedAttempts()+maps.GetStoppedAttempts() > 0 {
		t.Errorf("the long job should have made room between two tasks, but its maps are %v", maps)
	}
	c.MustRun("app", "kill", id)
}

func TestEarlyReducersYieldToAMapThatMustRerun(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{NodeCPUs: "3"})
	var want []string
	for i := range 6 {
		c.Write(fmt.Sprint("in/", i), fmt.Sprintln(i))
		want = append(want, fmt.Sprintf("%d\t\n", i))
	}
	c.Write("map.sh", `read -r line
if [ "$line" = 5 ] && mkdir "$CONTROL/failed" 2>/dev/null; then
	until [ -e "$CONTROL/released" ]; do sleep 0.01; done
	kill -9 $PPID # its worker, or the retry would simply run there
fi
echo "$line"
`)
	id := c.Detach("mr", "streaming", "-files", "map.sh", "-cmdenv", "CONTROL="+c.Dir, "--speculate=false",
		"-D", "mapreduce.job.reduce.slowstart.completedmaps=0", "-D", "mapreduce.reduce.maxattempts=1",
		"-input", "in", "-output", "out", "-mapper", "sh map.sh", "-reducer", "cat", "-numReduceTasks", "6")
	c.Await("reducers to fill the other containers", func() bool {
		stages := c.App(id).GetSummary().GetStages()
		return len(stages) == 2 && stages[0].GetDone() == 5 && stages[1].GetRunning() == 2
	})
	c.MustRun("node", "resize", "node-1", "--memory", "2GiB", "--cpus", "2") // so that no container replaces the map's
	c.Write("released", "")
	c.MustRun("app", "wait", id)
	stages := c.App(id).GetSummary().GetStages()
	if got := sortedLines(c.Output("out")); !slices.Equal(got, want) ||
		stages[1].GetStoppedAttempts() == 0 || stages[1].GetFailedAttempts() != 0 {
		t.Errorf("the output is %q, and the stages are %v", got, stages)
	}
}
