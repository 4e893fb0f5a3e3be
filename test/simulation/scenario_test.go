//go:build simulation

package simulation

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
	cluster "github.com/heddle/heddle/resourcemanager/simulation"
)

const (
	mib = 1 << 20
	// faultsFor is how long things go wrong. Every job must end within limit.
	faultsFor = 12 * time.Second
	limit     = 15 * time.Minute
)

var containerSize = &heddlev1.Resources{MemoryBytes: 256 * mib, MilliCpus: 1000}

// A sabotage breaks one safeguard, to show that the checks would notice.
type sabotage int

const (
	noSabotage sabotage = iota
	// blindDigests gives every output the same digest.
	blindDigests
	// blindInnerDigests does so for all but the maps.
	blindInnerDigests
	// ignoreFencing has a replaced master take its proposal for the decision.
	ignoreFencing
)

// A scenario is one seed's cluster, jobs and storage.
type scenario struct {
	*cluster.World
	sabotage sabotage
	// gentle keeps the faults to the ResourceManagers and to suspends of the whole
	// cluster, which must cost no task.
	gentle bool
	calmAt time.Time
	jobs   []*modelJob
	// published holds the outputs that exist.
	published map[string]*publication
	seen      coverage
	cleanups  []func()
}

// coverage counts the situations that the checks are there for.
type coverage map[string]int

// A modelJob is a submission, and what is known of it outside any one master.
type modelJob struct {
	*scenario
	submission *cluster.Submission
	name       string
	output     string

	shape  shape
	policy *mrpb.Policy
	random bool // no two runs of a task give the same output
	flaky  bool // tasks fail, but never as often as they may
	doomed bool // the first task always fails
	killed bool
	outrun bool // a rival has taken its output

	failures   map[taskKey]uint32
	plans      []*mrpb.Plan
	planStored bool
	records    map[string][]byte
	shuffle    map[string]*shuffleFile
	staging    *staging
	discarded  bool
	// cleanupCrashes counts the masters that died by their own fault after an abort.
	cleanupCrashes int
}

func run(seed uint64, harm sabotage, trace io.Writer) (*scenario, error) {
	s := &scenario{sabotage: harm, gentle: seed%8 == 0, published: map[string]*publication{}, seen: coverage{}}
	s.World = cluster.New(cluster.Options{
		Seed: seed, Nodes: 2 + int(seed%3), FaultsFor: faultsFor, SpareNodes: s.gentle, Trace: trace, Master: s.startMaster,
		Capacity: &heddlev1.Resources{MemoryBytes: 768 * mib, MilliCpus: 2500},
	})
	defer func() {
		for _, cleanup := range s.cleanups {
			cleanup()
		}
	}()
	s.calmAt = s.Now().Add(faultsFor)
	for i := range 1 + s.Rand().IntN(3) {
		j := s.newJob(i)
		s.jobs = append(s.jobs, j)
		s.Check(j.check)
	}
	if err := s.Run(limit); err != nil {
		return s, err
	}
	for _, j := range s.jobs {
		if err := j.checkEnd(); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *scenario) chance(percent int) bool { return s.Rand().IntN(100) < percent }

// fault says whether something goes wrong now.
func (s *scenario) fault(percent int) bool {
	return !s.gentle && s.Now().Before(s.calmAt) && s.chance(percent)
}

func (s *scenario) upTo(d time.Duration) time.Duration {
	return 1 + time.Duration(s.Rand().Int64N(int64(d)))
}

func (s *scenario) newJob(i int) *modelJob {
	j := &modelJob{
		scenario: s, name: fmt.Sprint("job-", i), output: fmt.Sprint("/out-", i),
		shape: s.newShape(), random: s.chance(60), flaky: s.chance(25), doomed: s.chance(12),
		policy:   &mrpb.Policy{MaxAttempts: 1, Speculate: s.chance(50), SlowStart: float64(s.Rand().IntN(3)) / 2},
		failures: map[taskKey]uint32{}, records: map[string][]byte{}, shuffle: map[string]*shuffleFile{},
	}
	if j.flaky {
		j.policy.MaxAttempts = 3
	}
	if j.doomed && s.chance(50) {
		j.policy.ToleratedFailurePercent = 50
	}
	if s.chance(15) {
		j.policy.RunningLimit = 1 + s.Rand().Uint32N(2)
	}
	if s.chance(15) {
		j.output = "/out-0"
	}
	j.submission = s.Submit(&heddlev1.ApplicationSpec{
		Name: j.name, Master: &heddlev1.Launch{Command: []string{"master"}}, MaxAttempts: 100,
		MasterResources: &heddlev1.Resources{MemoryBytes: 128 * mib, MilliCpus: 100}, LargestContainer: containerSize,
	})
	if s.chance(10) {
		s.After(s.upTo(faultsFor), j.kill)
	}
	return j
}

func (j *modelJob) dooms(task taskKey) bool { return j.doomed && task == taskKey{} }

func (j *modelJob) kill() {
	j.killed = true
	j.submission.Kill()
}

func (j *modelJob) hasPublished() bool {
	p := j.published[j.output]
	return p != nil && p.by == j
}

// check holds after every step: the output appears only once its commit is
// decided, and before the job has succeeded.
func (j *modelJob) check() error {
	switch verdict := j.submission.Decision().GetVerdict(); {
	case verdict != heddlev1.Verdict_VERDICT_COMMIT:
		if j.hasPublished() {
			return fmt.Errorf("%s has %v, yet its output was published", j.name, verdict)
		}
	case !j.hasPublished() && j.submission.Status().GetState() >= heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED:
		return fmt.Errorf("%s was committed, but is %v without an output", j.name, j.submission.Status().GetState())
	}
	return nil
}

// checkEnd allows a job to fail only through a fault of its own.
func (j *modelJob) checkEnd() error {
	status := j.submission.Status()
	diagnostics := status.GetDiagnostics()
	if j.staging != nil && !j.staging.late {
		// The ResourceManager gives up after three crashes, and must then say so.
		if j.cleanupCrashes < 3 || !strings.Contains(diagnostics, "Partial output may remain") {
			return fmt.Errorf("%s is %v, and has left its temporary files", j.name, status.GetState())
		}
		j.seen["every master that cleaned up crashed"]++
	}
	hopeless := j.doomed && j.policy.GetToleratedFailurePercent() == 0
	switch state := status.GetState(); {
	case state == heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED && !hopeless:
		j.seen["succeeded"]++
	case state == heddlev1.ApplicationState_APPLICATION_STATE_KILLED && j.killed:
		j.seen["killed"]++
	case hopeless && strings.Contains(diagnostics, doom):
		j.seen["failed by its own fault"]++
	case j.hasRival() && (strings.Contains(diagnostics, "another job") || strings.Contains(diagnostics, "already exists")):
		j.outrun = true
		j.seen["lost its output to a rival"]++
	default:
		return fmt.Errorf("%s is %v without cause: %s", j.name, state, diagnostics)
	}
	return nil
}

// hasRival leaves out those that have lost, since one must win.
func (j *modelJob) hasRival() bool {
	for _, other := range j.jobs {
		if other != j && other.output == j.output && !other.outrun {
			return true
		}
	}
	return false
}
