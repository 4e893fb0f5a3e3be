// Package lifecycle takes one ApplicationMaster from its welcome to the end of
// its application: claim, plan, run, decide, and publish or discard.
//
// A master may die, or be replaced without knowing it, between any two steps.
// Until the ResourceManager has recorded a decision it therefore only adds files
// under names of its own, and afterwards does only what any master would.
//
// All I/O goes through the fields of [Master], from the calling goroutine, so
// that a simulation can interleave the steps of several masters.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/mrappmaster/internal/job"
	"github.com/heddle/heddle/mrappmaster/internal/journal"
)

const (
	maxDiagnostics = 8 << 10
	clusterStore   = "the cluster store"
)

// A Step is a point that a master has reached.
type Step string

// The steps. A job that succeeds passes the first seven in order, unless it
// changes masters.
const (
	Claimed   Step = "claimed"
	Planned   Step = "planned"
	Begun     Step = "begun"
	Ran       Step = "ran"
	Listed    Step = "listed"
	Committed Step = "committed"
	Published Step = "published"
	Aborted   Step = "aborted"
	Discarded Step = "discarded"
)

// A ResourceManager is the part of [api.Master] that records how an application ends.
type ResourceManager interface {
	Claim(ctx context.Context, name string) error
	Decide(ctx context.Context, proposal *heddlev1.Decision) (*heddlev1.Decision, error)
	Finish(ctx context.Context, outcome *heddlev1.FinishRequest) error
	Report(summary *heddlev1.Summary)
}

// An Output is a [commit.Output].
type Output interface {
	CheckVacant(ctx context.Context) error
	Begin(ctx context.Context) error
	Publish(ctx context.Context, files []commit.File) error
	End(ctx context.Context) (published bool, _ error)
}

// Tasks runs a plan.
type Tasks interface {
	// Prepare starts to gather containers, which may overlap with storing the plan.
	Prepare(plan *mrpb.Plan, finished []*mrpb.FinishedTask)
	// Run lets tasks start, and waits until none is left to run.
	Run(ctx context.Context) (*job.Outcome, error)
}

// A Master is one attempt of an application.
type Master struct {
	// Output is the one that the submission names, if any. A plan may add more.
	Output string
	// TableWriter names the application if Output is a table. Any number of jobs
	// may write one, and they take turns to commit.
	TableWriter string

	ResourceManager ResourceManager
	Journal         *journal.Journal
	Tasks           Tasks
	Plan            func(context.Context) (*mrpb.Plan, error)
	Open            func(output string) (Output, error)
	Now             func() time.Time
	Sleep           func(context.Context, time.Duration) error
	Reached         func(Step)
	// Check, if set, may refuse the commit. It is called when no other job of the cluster can change the output.
	Check func(context.Context, *mrpb.Winners) error

	outputs []string // those to clean up
	summary *heddlev1.Summary
	winners *mrpb.Winners
}

// Run ends the application, given the decision that was in force at the welcome.
// After an error, that is left to a successor.
func (m *Master) Run(ctx context.Context, decision *heddlev1.Decision) error {
	if decision.GetVerdict() == heddlev1.Verdict_VERDICT_UNSPECIFIED {
		proposal := &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT}
		var err error
		if proposal.Record, err = m.work(ctx); interrupted(ctx, err) {
			return err
		} else if err != nil {
			proposal = &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_ABORT, Diagnostics: clip.Text(err.Error(), maxDiagnostics)}
		}
		if decision, err = m.ResourceManager.Decide(ctx, proposal); err != nil {
			return err
		}
		if decision.GetRecord() != proposal.GetRecord() {
			m.winners = nil
		}
	}
	if decision.GetVerdict() == heddlev1.Verdict_VERDICT_COMMIT {
		m.Reached(Committed)
		return m.publish(ctx, decision.GetRecord())
	}
	m.Reached(Aborted)
	return m.discard(ctx, decision.GetDiagnostics())
}

// interrupted tells the end of this master from a failure of the job.
func interrupted(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, api.ErrReplaced))
}

// work does all that comes before the decision, and returns the name of the
// record to commit.
func (m *Master) work(ctx context.Context) (record string, err error) {
	if err := m.claim(ctx, m.Output); err != nil {
		return "", err
	}
	m.Reached(Claimed)
	var recovered journal.Recovered
	err = m.retry(ctx, storeTimeout, clusterStore, func() (err error) {
		recovered, err = m.Journal.Recover(ctx)
		return err
	})
	if err != nil {
		return "", err
	}
	record = recovered.Winners
	if record == "" {
		if err := m.begin(ctx, recovered); err != nil {
			return "", err
		}
		if record, err = m.runTasks(ctx); err != nil {
			return "", err
		}
	}
	m.Reached(Listed)
	if m.TableWriter != "" {
		if err := m.awaitTable(ctx); err != nil {
			return "", err
		}
	}
	return record, m.check(ctx, record)
}

func (m *Master) check(ctx context.Context, record string) error {
	if m.Check == nil {
		return nil
	}
	if err := m.loadWinners(ctx, record); err != nil {
		return err
	}
	return m.retry(ctx, finalTimeout, "a store", func() error { return m.Check(ctx, m.winners) })
}

// awaitTable claims the table itself. That comes before the decision, so a job that waits can be killed.
func (m *Master) awaitTable(ctx context.Context) error {
	for pauses, waited := retry.Doubling(firstPause, maxPause), false; ; waited = true {
		err := m.ResourceManager.Claim(ctx, m.Output)
		if !errors.Is(err, api.ErrClaimed) {
			if waited {
				m.reportWaiting("")
			}
			return err
		}
		m.reportWaiting(fmt.Sprintf("its turn to commit: %v", err))
		if err := m.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}

func (m *Master) begin(ctx context.Context, recovered journal.Recovered) (err error) {
	plan := recovered.Plan
	if plan == nil {
		if plan, err = m.Plan(ctx); err != nil {
			return err
		}
	}
	if err := job.CheckPlan(plan); err != nil {
		return err
	}
	for _, stage := range plan.GetStages() {
		if err := m.claim(ctx, stage.GetOutput()); err != nil {
			return err
		}
	}
	m.Tasks.Prepare(plan, recovered.Finished)
	// The stored plan tells a master that cleans up where to look, so it comes first.
	if err := m.retry(ctx, storeTimeout, clusterStore, func() error { return m.Journal.PutPlan(ctx, plan) }); err != nil {
		return err
	}
	m.Reached(Planned)
	for _, name := range m.outputs {
		if err := m.onOutput(ctx, storeTimeout, name, func(o Output) error { return o.Begin(ctx) }); err != nil {
			return err
		}
	}
	m.Reached(Begun)
	return nil
}

// runTasks returns the name of the record that lists the winners.
func (m *Master) runTasks(ctx context.Context) (record string, err error) {
	outcome, err := m.Tasks.Run(ctx)
	if err != nil {
		return "", err
	}
	m.summary = outcome.Summary
	if outcome.Failure != "" {
		return "", errors.New(outcome.Failure)
	}
	m.Reached(Ran)
	for _, output := range outcome.Outputs {
		if err := commit.Check(task.CommitFiles(output.GetFiles())); err != nil {
			return "", err
		}
	}
	m.winners = &mrpb.Winners{Outputs: outcome.Outputs, Summary: outcome.Summary}
	err = m.retry(ctx, finalTimeout, clusterStore, func() (err error) {
		record, err = m.Journal.PutWinners(ctx, m.winners)
		return err
	})
	return record, err
}

func (m *Master) claim(ctx context.Context, name string) error {
	if !m.remember(name) {
		return nil
	}
	claim := name
	if m.TableWriter != "" {
		// This excludes no other job, but a killed job that holds a claim gets an attempt to clean up.
		claim += " for " + m.TableWriter
	}
	if err := m.ResourceManager.Claim(ctx, claim); errors.Is(err, api.ErrClaimed) {
		return fmt.Errorf("another job is writing the output %s: %w", name, err)
	} else if err != nil {
		return fmt.Errorf("claim the output %s: %w", name, err)
	}
	return m.onOutput(ctx, storeTimeout, name, func(o Output) error { return o.CheckVacant(ctx) })
}

// remember reports whether name is an output that was not known yet.
func (m *Master) remember(name string) bool {
	if name == "" || slices.Contains(m.outputs, name) {
		return false
	}
	m.outputs = append(m.outputs, name)
	return true
}
