//go:build simulation

package simulation

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
	am "github.com/heddle/heddle/mrappmaster/simulation"
	cluster "github.com/heddle/heddle/resourcemanager/simulation"
)

const tickInterval = 250 * time.Millisecond

// A modelMaster stands in for the goroutines and connections around the real
// lifecycle and job logic. The lifecycle runs as a coroutine, which gives way to
// the rest of the world whenever it waits.
type modelMaster struct {
	*cluster.Master
	job     *modelJob
	journal *am.Journal

	ctx      context.Context
	resume   func() (struct{}, bool)
	suspend  func(struct{}) bool
	stumbled bool

	logic     *am.Job
	early     []*heddlev1.MasterEvent
	links     map[uint64]*link
	open      bool
	atTheDoor []func()
	outcome   *am.Outcome
	onOutcome func()
}

func (s *scenario) startMaster(process *cluster.Master) {
	j := s.jobs[slices.IndexFunc(s.jobs, func(j *modelJob) bool { return j.name == process.Welcome().GetSpec().GetName() })]
	m := &modelMaster{Master: process, job: j, links: map[uint64]*link{}}
	m.journal = am.NewJournal(m, process.Container().GetAttempt())
	ctx, cancel := context.WithCancelCause(context.Background())
	m.ctx = ctx
	inherits := j.planStored
	lifecycle := &am.Lifecycle{
		Output: j.output, ResourceManager: resourceManager{m}, Journal: m.journal, Tasks: m, Reached: m.reached,
		Now: j.Now, Sleep: m.sleep,
		Open: func(string) (am.Output, error) { return modelOutput{m}, nil },
		Plan: func(context.Context) (*mrpb.Plan, error) {
			if inherits && ctx.Err() == nil {
				s.Failf("%s was planned again after its plan was stored", j.name)
			}
			return j.plan(), nil
		},
	}
	var stop func()
	m.resume, stop = iter.Pull(func(suspend func(struct{}) bool) {
		m.suspend = suspend
		code := int32(0)
		if err := lifecycle.Run(ctx, process.Welcome().GetDecision()); err != nil {
			s.Logf("%s: master %d gives up: %v", j.name, process.Container().GetAttempt(), err)
			code = 1
		}
		m.After(0, func() { m.Exit(code) })
	})
	s.cleanups = append(s.cleanups, func() { cancel(nil); stop() })
	m.OnExit(func() { cancel(nil) })
	m.OnReplaced(func() {
		// It may be slow to notice, and act meanwhile.
		m.After(s.upTo(2*time.Second), func() { cancel(api.ErrReplaced); m.Exit(1) })
	})
	m.OnEvents(func(events []*heddlev1.MasterEvent) {
		m.early = append(m.early, events...)
		m.step(func() {})
	})
	m.resume()
}

// await suspends the lifecycle until start's callback is called.
func (m *modelMaster) await(start func(done func())) error {
	if m.ctx.Err() != nil {
		return m.ctx.Err()
	}
	start(func() { m.After(0, func() { m.resume() }) })
	if !m.suspend(struct{}{}) {
		return context.Canceled
	}
	return nil
}

func (m *modelMaster) sleep(_ context.Context, d time.Duration) error {
	return m.await(func(done func()) { m.After(d, done) })
}

func (m *modelMaster) reached(step am.Step) {
	j := m.job
	j.Logf("%s: master %d has reached %s", j.name, m.Container().GetAttempt(), step)
	j.planStored = j.planStored || step == "planned"
	switch {
	case j.fault(4):
		j.seen["master died when "+string(step)]++
		m.After(0, func() {
			if j.submission.Decision().GetVerdict() == heddlev1.Verdict_VERDICT_ABORT {
				j.cleanupCrashes++
			}
			m.Exit(137)
		})
		_ = m.await(func(func()) {})
	case step == am.Listed && j.chance(8):
		j.seen["kill raced with commit"]++
		j.kill()
		_ = m.sleep(m.ctx, j.upTo(30*time.Millisecond))
	}
}

// Prepare implements the lifecycle's Tasks.
func (m *modelMaster) Prepare(plan *mrpb.Plan, finished []*mrpb.FinishedTask) {
	if len(finished) > 0 {
		m.job.seen["journal recovered"]++
	}
	m.logic = am.NewJob(
		am.JobConfig{Attempt: m.Container().GetAttempt(), Plan: plan, Container: containerSize, Welcome: m.Welcome(), Finished: finished})
	m.After(0, m.tick)
}

// Run implements the lifecycle's Tasks.
func (m *modelMaster) Run(context.Context) (*am.Outcome, error) {
	m.open = true
	for _, enter := range m.atTheDoor {
		m.After(0, enter)
	}
	if m.outcome != nil {
		return m.outcome, nil
	}
	err := m.await(func(done func()) { m.onOutcome = done })
	return m.outcome, err
}

func (m *modelMaster) tick() {
	m.step(func() {})
	if m.outcome == nil {
		m.After(tickInterval, m.tick)
	}
}

// step is one turn of the job's loop.
func (m *modelMaster) step(event func()) {
	if m.logic == nil || m.outcome != nil {
		return
	}
	m.logic.Tick(m.job.Now())
	event()
	for _, news := range m.early {
		m.logic.Observe(news)
	}
	m.early = nil
	effects := m.logic.Decide()
	for _, grant := range effects.Start {
		m.start(grant)
	}
	for _, order := range effects.Orders {
		m.links[order.Container].order(order.Message)
	}
	if demand := effects.Demand; demand != nil {
		m.Request(demand.Requests, demand.AvoidNodes)
	}
	for _, container := range effects.Release {
		if l := m.links[container]; l != nil {
			l.hangUp()
		}
		m.Release(container)
	}
	if len(effects.Finished) > 0 {
		m.keep(effects.Finished)
	}
	m.outcome = effects.Outcome
	if m.outcome != nil {
		m.review(m.outcome.Summary)
		if m.onOutcome != nil {
			m.onOutcome()
		}
	}
}

func (m *modelMaster) start(grant *heddlev1.Grant) {
	id := grant.GetContainer().GetId()
	m.Start(grant, func(process *cluster.Process) { startWorker(m, process) }, func(err error) {
		if err != nil {
			m.After(0, func() { m.step(func() { m.logic.StartFailed(id, err.Error()) }) })
		}
	})
}

// keep journals a batch late, out of order, or not at all.
func (m *modelMaster) keep(batch []*mrpb.FinishedTask) {
	if !m.job.fault(5) {
		m.After(m.job.upTo(300*time.Millisecond), func() {
			if err := m.journal.Append(atOnce, batch); err != nil {
				m.job.Failf("journal: %v", err)
			}
		})
	}
}

func (m *modelMaster) review(summary *heddlev1.Summary) {
	j := m.job
	if j.submission.Decision() != nil {
		return // It has been replaced, and its tasks may have had nowhere to write.
	}
	for _, stage := range summary.GetStages() {
		if stage.GetFailedAttempts() > 0 && !j.flaky && !j.doomed {
			j.Failf("%s was charged for a failure of the cluster: %q", j.name, summary.GetNotices())
		}
	}
	if maps := summary.GetStages()[0]; j.gentle && !j.flaky && !j.doomed && !j.policy.GetSpeculate() {
		j.seen["only ResourceManagers failed"]++
		if maps.GetAttempts() != maps.GetTasks() || m.Container().GetAttempt() != 1 {
			j.Failf("%s lost work although no node failed: %v", j.name, summary)
		}
	}
	for _, notice := range summary.GetNotices() {
		for _, kind := range []string{
			"different output", "a reduce task gave different output", "cannot be read, so the task runs again",
			"was lost with", "is missing", "failed its checksum", "container was lost", "the job tolerates", "larger container",
		} {
			if strings.Contains(notice, kind) {
				j.seen[kind]++
			}
		}
	}
}

// resourceManager makes the simulated calls look blocking, as [api.Master]'s are.
type resourceManager struct{ m *modelMaster }

func (r resourceManager) call(send func(answer func(error))) error {
	var answer error
	if err := r.m.await(func(done func()) { send(func(err error) { answer = err; done() }) }); err != nil {
		return err
	}
	switch status.Code(answer) {
	case codes.Aborted:
		return fmt.Errorf("%w: %w", api.ErrReplaced, answer)
	case codes.AlreadyExists:
		return fmt.Errorf("%w: %w", api.ErrClaimed, answer)
	default:
		return answer
	}
}

func (r resourceManager) Claim(_ context.Context, name string) error {
	return r.call(func(answer func(error)) { r.m.Claim(name, answer) })
}

func (r resourceManager) Decide(_ context.Context, proposal *heddlev1.Decision) (decision *heddlev1.Decision, err error) {
	err = r.call(func(answer func(error)) {
		r.m.Decide(proposal, func(d *heddlev1.Decision, err error) { decision = d; answer(err) })
	})
	if status.Code(err) == codes.Aborted {
		r.m.job.seen["decision refused"]++
		if r.m.job.sabotage == ignoreFencing {
			return proposal, nil
		}
	}
	return decision, err
}

func (r resourceManager) Finish(_ context.Context, outcome *heddlev1.FinishRequest) error {
	return r.call(func(answer func(error)) { r.m.Finish(outcome, answer) })
}

func (r resourceManager) Report(summary *heddlev1.Summary) { r.m.Report(summary) }
