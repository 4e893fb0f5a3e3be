package endtoend

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestASignalKillsTheJobAndLeavesNothing(t *testing.T) {
	t.Parallel()
	onBoth(t, harness.DevOptions{}, func(s *harness.Sandbox) {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			job := newProbe(s, signal.String(), "one", "hold")
			client := job.startHeld()
			client.Signal(signal)
			assertEnd(s.T, client.Wait(), 1, "was killed")
			assertAbsent(s, job.output)
			s.AssertNoScratch()
		}
	})
}

func TestNoProcessOutlivesAnInterruptedEmbeddedJob(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	for name, signals := range map[string][]syscall.Signal{"once": {syscall.SIGINT}, "twice": {syscall.SIGINT, syscall.SIGTERM}} {
		job := newProbe(s, name, "hold")
		client := job.startHeld("--work-dir=work")
		for _, signal := range signals {
			client.Signal(signal)
		}
		assertEnd(t, client.Wait(), 1)
		files := slices.DeleteFunc(s.Files("work"), isKeptLog)
		if processes := s.Processes(); len(processes)+len(files) > 0 {
			t.Errorf("interrupted %s, it left %v and %q", name, processes, files)
		}
		s.AssertNoScratch()
	}
}

// isKeptLog is true of the one file that an embedded run leaves on purpose.
var isKeptLog = regexp.MustCompile(`heddle-logs/application_\d+_\d+\.v1$`).MatchString

// crash kills an embedded job outright, after its first map and in its second.
func crash(s *harness.Sandbox) (job *probe, flags []string) {
	s.T.Helper()
	job, flags = newProbe(s, "crashed", "one", "hold"), []string{"--work-dir=work", "--node-cpus=1"}
	client := job.startHeld(flags...)
	client.Await("the first map to be recorded", func() bool {
		return slices.ContainsFunc(s.Files("work"), func(name string) bool {
			return strings.Contains(name, "/finished-")
		})
	})
	client.Signal(syscall.SIGKILL)
	client.Wait()
	s.AwaitNoProcesses()
	if len(s.Scratch()) != 2 {
		s.T.Fatalf("want a workspace and an unpublished output, got %q", s.Scratch())
	}
	return job, flags
}

func TestACrashedEmbeddedJobResumes(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	job, flags := crash(s)
	job.release()
	assertEnd(t, job.start(flags...).Wait(), 0, "Resuming")
	job.assertOutput()
	if want := []string{"0-one", "1-hold", "1-hold"}; !slices.Equal(job.started(), want) {
		t.Errorf("the maps that ran are %q, want %q", job.started(), want)
	}
	s.AssertNoScratch()
}

func TestACrashedJobStartsOverIfItsInputChanged(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	job, flags := crash(s)
	job.release()
	s.Write("crashed/in/0-one", "uno\n")
	job.start(flags...).MustSucceed()
	assertCounts(s, job.output, "uno hold common")
	s.AssertNoScratch()
}

func TestTheNextRunSweepsUpButSparesALiveOne(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	crashed, _ := crash(s)
	live := newProbe(s, "live", "hold")
	client := live.startHeld("--work-dir=work")
	assertEnd(t, live.start("--work-dir=work").Wait(), 1, "running already")
	newProbe(s, "quick", "one").start("--work-dir=work").MustSucceed()
	live.release()
	client.MustSucceed()
	live.assertOutput()
	assertAbsent(s, crashed.output)
	s.AssertNoScratch()
}

func TestOfTwoEmbeddedJobsWithOneOutputOneWins(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	winner, loser := newProbe(s, "winner", "one", "hold"), newProbe(s, "loser", "two", "hold")
	loser.output = winner.output
	first, second := winner.startHeld(), loser.startHeld()
	winner.release()
	first.MustSucceed()
	loser.release()
	assertEnd(t, second.Wait(), 1, "was created by something else")
	winner.assertOutput()
	s.AssertNoScratch()
}

func TestAJobOutlivesTheReaderOfItsProgress(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	job := newProbe(s, "job", "hold")
	const script = `"$@" 2>&1 | { head -n 1; exec <&-; touch job/released; }`
	s.WithBinary("sh").MustRun(append([]string{"-c", script, "sh", job.Binary}, job.args()...)...)
	job.assertOutput()
	s.AssertNoScratch()
}

func TestAJobWarnsEarlyIfScratchSpaceIsShort(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	var disk syscall.Statfs_t
	if err := syscall.Statfs(s.Dir, &disk); err != nil {
		t.Fatal(err)
	}
	// The file is one hole, which takes no space.
	if err := os.Truncate(s.Write("huge", ""),
		2*int64(disk.Blocks)*int64(disk.Bsize)); err != nil { //nolint:unconvert // Bsize is narrower on macOS.
		t.Fatal(err)
	}
	client := s.Start("mr", "wordcount", "huge", "out")
	client.AwaitStderr("Submitted")
	client.Signal(syscall.SIGINT)
	if before, _, _ := strings.Cut(client.Wait().Stderr, "Submitted"); !strings.Contains(before, "of scratch space is free") {
		t.Errorf("no warning came before the job:\n%s", before)
	}
	s.AssertNoScratch()
}
