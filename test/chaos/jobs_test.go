//go:build integration

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/test/internal/testbed"
)

// A lane runs one job after another.
type lane struct {
	kinds []testbed.Kind
	// bundled jobs run flat out, so their lane rests between them. The others
	// dawdle, which keeps them exposed at little cost.
	bundled bool

	job            *testbed.Job
	started        time.Time
	restUntil      time.Time
	interruptAfter time.Duration
	interrupted    bool
}

type workload struct {
	*testbed.Cluster
	random *rand.Rand
	lanes  []*lane
	counts map[string]int

	succeeded, killed []*testbed.Job
}

func newWorkload(c *testbed.Cluster, random *rand.Rand) *workload {
	return &workload{Cluster: c, random: random, counts: map[string]int{}, lanes: []*lane{
		{kinds: []testbed.Kind{testbed.Sort, testbed.WordCount}, bundled: true},
		{kinds: []testbed.Kind{testbed.Sort, testbed.WordCount}},
		{kinds: []testbed.Kind{testbed.Scatter, testbed.Scatter, testbed.Copy, testbed.Streaming}},
		{kinds: []testbed.Kind{testbed.Pipeline}},
	}}
}

// step checks the jobs that have ended, starts others if more are wanted, and
// reports whether any runs.
func (w *workload) step(more bool) (busy bool) {
	for _, l := range w.lanes {
		switch age := time.Since(l.started); {
		case l.job == nil:
			if more && time.Now().After(l.restUntil) {
				w.start(l)
			}
		case l.job.Submitter.Ended():
			w.judge(l)
		case age > hangAfter:
			w.T.Fatalf("%s has hung:\n%s", l.job.Name, l.job.Submitter.Stderr())
		case age > l.interruptAfter && !l.interrupted && l.job.Accepted():
			l.interrupted = true
			l.job.Submitter.Signal(syscall.SIGINT)
			note(w.T, "interrupt", l.job.Name)
		}
		busy = busy || l.job != nil
	}
	return busy
}

func (w *workload) start(l *lane) {
	kind, _ := pick(w.random, l.kinds)
	*l = lane{kinds: l.kinds, bundled: l.bundled, job: w.NewJob(kind, 4+w.random.IntN(16)), started: time.Now(), interruptAfter: hangAfter}
	if w.random.IntN(8) == 0 {
		l.interruptAfter = time.Duration(w.random.Int64N(int64(3 * time.Second)))
	}
	// A failure of the cluster must cost neither a task nor a master an attempt.
	flags := []string{"--speculate", "--patience=" + hangAfter.String(), "--task-attempts=1", "--master-attempts=1"}
	if kind != testbed.Copy {
		flags = append(flags, fmt.Sprint("--reducers=", 1+w.random.IntN(8)), fmt.Sprint("--merge-width=", 2+w.random.IntN(20)))
	}
	l.job.Bundled = l.bundled
	if !l.bundled && kind != testbed.Streaming {
		flags = append(flags, fmt.Sprintf("--pace=%dms", 100+w.random.IntN(400)))
	}
	l.job.Start(flags...)
	note(w.T, "start", l.job.Name)
}

func (w *workload) judge(l *lane) {
	job, result := l.job, l.job.Submitter.Wait()
	note(w.T, "end", job.Name, fmt.Sprint("exit ", result.Code), "after", time.Since(l.started).Round(time.Millisecond).String())
	switch {
	case result.Code == 0:
		job.CheckOutput()
		w.succeeded = append(w.succeeded, job)
		w.counts["succeeded"]++
		w.counts[string(job.Kind)]++
	case l.interrupted && strings.Contains(result.Stderr, "killed by tester"):
		w.killed = append(w.killed, job)
		w.counts["killed on purpose"]++
	default:
		w.T.Fatalf("%s: %v", job.Name, result)
	}
	for _, sign := range []string{
		"took over", "was lost with", "container was lost", "is missing",
		"failed its checksum", "cannot be reached", "no space left", "different output",
	} {
		if strings.Contains(result.Stderr, sign) {
			w.counts[fmt.Sprintf("said %q", sign)]++
		}
	}
	l.job = nil
	if l.bundled {
		l.restUntil = time.Now().Add(time.Duration(w.random.Int64N(int64(4 * time.Second))))
	}
}

// checkAgain looks for harm that a straggler did after its job had ended.
func (w *workload) checkAgain() {
	for _, job := range w.succeeded {
		job.CheckOutput()
	}
	if at := slices.IndexFunc(w.killed, func(job *testbed.Job) bool { return w.Exists(job.Out) }); at >= 0 {
		w.T.Errorf("%s was killed, but has an output", w.killed[at].Name)
	}
}
