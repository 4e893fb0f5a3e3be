//go:build integration

package faults

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/testbed"
)

// freezeAt has the first ApplicationMaster stop itself at the first step, the second at the second, and so on.
func freezeAt(steps ...string) string { return "-Dheddle.faults.freeze=" + strings.Join(steps, ",") }

// awaitFrozenMaster waits for an ApplicationMaster to stop itself, other than those known.
func awaitFrozenMaster(c *testbed.Cluster, job *testbed.Job, known ...harness.Process) (frozen harness.Process) {
	c.T.Helper()
	job.Submitter.Await("an ApplicationMaster to freeze", func() bool {
		return slices.ContainsFunc(c.InRole(mrpb.RoleMaster), func(p harness.Process) bool {
			state, _ := (&process.Process{Pid: int32(p.Pid)}).Status() // It may have ended.
			frozen = p
			return slices.Contains(state, process.Stop) && !slices.Contains(known, p)
		})
	})
	return frozen
}

func awaitJournaled(c *testbed.Cluster, job *testbed.Job, count int) {
	c.T.Helper()
	c.Await("the finished tasks to be journaled", func() bool {
		journaled := 0
		for _, path := range c.Glob(c.Store("records", job.ID(), "finished-*")) {
			record := new(mrpb.Record)
			sealed := []byte(c.Read(path))
			c.Must(proto.Unmarshal(sealed[:len(sealed)-crc32.Size], record))
			journaled += len(record.GetFinished())
		}
		return journaled == count
	})
}

func awaitAttempt(c *testbed.Cluster, job *testbed.Job, attempt uint32) {
	c.T.Helper()
	c.AwaitApp(job.ID(), fmt.Sprint("attempt ", attempt), func(app *heddlev1.Application) bool { return app.GetAttempt() == attempt })
}

func TestASuccessorKeepsFinishedWork(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			c := start(t, impatient)
			job := startMidway(c, testbed.Scatter, "--master-attempts=1")
			awaitJournaled(c, job.Job, maps)
			c.InRole(mrpb.RoleMaster)[0].Signal(signal)
			awaitAttempt(c, job.Job, 2)
			job.release()

			assertSays(t, job.MustSucceed(), fmt.Sprintf("found %d tasks finished", maps))
			assertRerun(c, job.Job, nil)
			c.AwaitClean()
		})
	}
}

func TestASuccessorKeepsTheFirstPlan(t *testing.T) {
	t.Parallel()
	for name, takeAway := range outages {
		t.Run(name, func(t *testing.T) {
			c := start(t, impatient)
			job := startMidway(c, testbed.Sort, "--master-attempts=1")
			awaitJournaled(c, job.Job, maps)
			c.Write(job.Path("in", "00000-late"), "this file came after the plan\n")
			victim := job.Master()
			held := tasks(job.Attempts(testbed.Map), victim)
			bringBack := takeAway(c, victim)
			awaitAttempt(c, job.Job, 2)
			job.release()

			job.MustSucceed()
			assertRerun(c, job.Job, held)
			bringBack()
			c.AwaitNodes()
			c.AwaitClean()
			job.CheckOutput()
		})
	}
}

func TestTheMasterDiesAtEachStepOfCommit(t *testing.T) {
	c := start(t, testbed.Options{})
	for _, step := range []string{"claimed", "planned", "begun", "ran", "listed", "committed", "published"} {
		job := c.NewJob(testbed.Scatter, 4).Start("--reducers=3", freezeAt(step, "published"))
		first := awaitFrozenMaster(c, job)
		if c.Exists(job.Out) != (step == "published") {
			t.Fatalf("at the step %s, the output has %q", step, c.Files(job.Out))
		}
		if step == "committed" || step == "published" {
			if result := c.Run("app", "kill", job.ID()); result.Code != 1 {
				t.Errorf("a kill after the step %s was not refused: %v", step, result)
			}
		}
		first.Signal(syscall.SIGKILL)
		second := awaitFrozenMaster(c, job, first)
		job.CheckOutput()
		second.Signal(syscall.SIGKILL)
		job.MustSucceed()
		c.AwaitClean()
	}
}

func TestTheMasterDiesAtEachStepOfCleaningUp(t *testing.T) {
	c := start(t, testbed.Options{})
	for _, step := range []string{"aborted", "discarded"} {
		job := c.NewJob(testbed.Copy, 4)
		job.Fail(testbed.Map, 3)
		result := job.Start("-Dheddle.faults.crash=" + step).Submitter.Wait()
		if app := job.Status(); result.Code != 1 || app.GetAttempt() != 2 || c.Exists(job.Out) {
			t.Errorf("after a crash at the step %s, the output has %q, the status is %v, and the client ended with %v",
				step, c.Files(job.Out), app, result)
		}
		assertSays(t, result.Stderr, "ordered to fail")
		c.AssertNoScratch()
		c.AwaitClean()
	}
}

// The first master is stopped with its node, and replaced. It wakes, cut off at
// first, while its successor is in mid-commit.
func TestAReplacedMasterWakesWhileItsSuccessorCommits(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		first, second string
		givesUp       bool
	}{
		"to give up":        {first: "begun", second: "listed", givesUp: true},
		"to list its files": {first: "ran", second: "committed"},
		"to commit":         {first: "listed", second: "listed"},
		"to publish first":  {first: "committed", second: "committed"},
		"to publish again":  {first: "committed", second: "published"},
	} {
		t.Run(name, func(t *testing.T) {
			options := impatient
			options.ResourceManager.MasterTimeout = harness.Patience // The successor is to outlast its own freeze.
			c := start(t, options)
			job := c.NewJob(testbed.Scatter, 4).Start("--reducers=3", freezeAt(test.first, test.second))
			old, node := awaitFrozenMaster(c, job), job.Master()
			credentials := credentialsOf(c, old)
			node.Freeze()
			mend := c.CutOff(node)
			successor := awaitFrozenMaster(c, job, old)

			// With no ResourceManager to tell it otherwise, it goes on as far as it can.
			node.Thaw()
			switch {
			case test.givesUp:
				_, err := heddlev1.NewMasterServiceClient(c.Dial(c.ResourceManagers[0], credentials)).
					Decide(t.Context(), &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_ABORT, Diagnostics: "giving up"})
				if status.Code(err) != codes.Aborted {
					t.Fatalf("a replaced attempt was not refused: %v", err)
				}
			case test.first == "committed":
				c.Await("the output to be published", func() bool { return c.Exists(job.Out) })
			default:
				c.Await("its list of winners", func() bool { return len(c.Glob(c.Store("records", job.ID(), "winners-*1"))) > 0 })
			}
			node.Service().Signal(syscall.SIGSTOP) // Or it would kill the old master on hearing the news.
			mend()
			c.Await("the old master to leave", func() bool { return !slices.Contains(c.Processes(), old) })

			successor.Signal(syscall.SIGCONT)
			job.MustSucceed()
			node.Thaw()
			c.AwaitNodes()
			c.AwaitClean()
			job.CheckOutput()
		})
	}
}

// credentialsOf lets the test make a call in the place of an ApplicationMaster,
// which might otherwise hear of its replacement before it gets that far.
func credentialsOf(c *testbed.Cluster, master harness.Process) *identity.Credentials {
	c.T.Helper()
	environment, err := (&process.Process{Pid: int32(master.Pid)}).Environ()
	c.Must(err)
	context := new(heddlev1.ContainerContext)
	for _, variable := range environment {
		if path, ok := strings.CutPrefix(variable, "HEDDLE_CONTAINER="); ok {
			c.Must(proto.Unmarshal([]byte(c.Read(path)), context))
		}
	}
	credentials, err := identity.Parse(context.GetCredentials())
	c.Must(err)
	return credentials
}

func TestTwinsFinishTogether(t *testing.T) {
	const rounds, twins = 5, 20
	var options testbed.Options
	options.Node.Memory = 4 << 30
	c := start(t, options)
	job := c.NewJob(testbed.Copy, 10*twins) // A tenth of the tasks may have twins at once.
	for task := range twins {
		job.Pair(testbed.Map, task)
	}
	for range rounds {
		job.Start("--speculate", "--cpus=0.06").MustSucceed()
		if parts, attempts := len(c.Glob(filepath.Join(job.Out, "part-*"))), len(job.Attempts(testbed.Map)); parts != 10*twins ||
			attempts < parts+twins {
			t.Fatalf("%d tasks had %d attempts, and wrote %d parts", 10*twins, attempts, parts)
		}
		if c.Output(job.Out) != job.Input {
			t.Fatal("the parts are not copies of their input files")
		}
		c.AwaitClean()
		for _, path := range append(c.Glob(job.Path("control", "me*")), job.Path("control", "map.log"), job.Out) {
			c.Must(os.RemoveAll(path))
		}
		job.Key += "-again"
	}
}

func TestTwoJobsNameOneOutput(t *testing.T) {
	c := start(t, testbed.Options{})
	for round := range 6 {
		jobs := []*testbed.Job{c.NewJob(testbed.Sort, 2), c.NewJob(testbed.WordCount, 3)}
		link := jobs[1].Path("link")
		c.Must(os.Symlink(jobs[0].Path(), link))
		jobs[1].Out = []string{jobs[0].Out, link + "/./out/"}[round%2]
		releases := []func(){jobs[0].Hold("map", 0), jobs[1].Hold("map", 0)}
		jobs[0].Start()
		jobs[1].Start()
		c.Await("one to fail", func() bool { return jobs[0].Submitter.Ended() || jobs[1].Submitter.Ended() })
		if jobs[0].Submitter.Ended() {
			slices.Reverse(jobs)
		}
		loser := jobs[1].Submitter.Wait()
		if loser.Code != 1 || !strings.Contains(loser.Stderr, "another job is writing") || len(jobs[1].Attempts("map")) > 0 {
			t.Errorf("the second job did not fail clearly before its first task: %v", loser)
		}
		for _, release := range releases {
			release()
		}
		jobs[0].MustSucceed()
		c.AwaitClean()
		jobs[0].CheckOutput()
	}
}
