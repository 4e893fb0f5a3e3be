package mrappmaster

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/mrappmaster/internal/job"
	"github.com/heddle/heddle/mrappmaster/internal/journal"
)

const (
	// startTimeout is how long a node may take to accept a container.
	startTimeout = 5 * time.Second
	// journalInterval lies between the first records, and a job that is shorter
	// writes none. Each record adds journalSlowdown, so that a successor to hours
	// of work has thousands to read at most, and seconds of work to repeat.
	journalInterval = 100 * time.Millisecond
	journalSlowdown = 2 * time.Millisecond
	eventBacklog    = 256
)

// A runner connects a job's logic to the cluster. One goroutine owns the job,
// and all others reach it through events.
type runner struct {
	ctx     context.Context // ends when no task is left to run
	stop    context.CancelFunc
	running sync.WaitGroup
	log     *slog.Logger
	logged  map[string]bool // The notices in the log.

	master *api.Master
	config job.Config
	launch *heddlev1.Launch
	server *workServer

	events  chan func(*job.Job)
	outcome chan *job.Outcome

	journal     *journal.Journal
	unjournaled *mailbox[*mrpb.FinishedTask]

	life     context.Context // ends with the attempt
	reporter *reporter
	// lastReport receives a channel that is closed once the last report is stored.
	lastReport chan chan struct{}
}

func newRunner(
	ctx context.Context, container *api.Container, master *api.Master, records *journal.Journal, spec *mrpb.Job, log *slog.Logger,
) (*runner, error) {
	r := &runner{
		log: log, logged: map[string]bool{}, master: master, journal: records, unjournaled: newMailbox[*mrpb.FinishedTask](),
		config: job.Config{
			Attempt: container.Context().GetContainer().GetAttempt(), Container: spec.GetContainer(), Welcome: master.Welcome(),
			MaxBadRecords: spec.GetMaxBadRecords(),
		},
		events: make(chan func(*job.Job), eventBacklog), outcome: make(chan *job.Outcome, 1),
		life: ctx, reporter: newReporter(container, spec, log), lastReport: make(chan chan struct{}, 1),
	}
	var err error
	if r.server, err = listen(container.Context(), r.post); err != nil {
		return nil, err
	}
	r.ctx, r.stop = context.WithCancel(ctx)
	r.launch = proto.CloneOf(master.Welcome().GetSpec().GetMaster())
	proto.Merge(r.launch,
		&heddlev1.Launch{Environment: map[string]string{mrpb.RoleVariable: mrpb.RoleWorker, mrpb.MasterVariable: r.server.address}})
	return r, nil
}

// Prepare implements [lifecycle.Tasks]. Workers start, and their calls block until Run.
func (r *runner) Prepare(plan *mrpb.Plan, finished []*mrpb.FinishedTask) {
	config := r.config
	config.Plan, config.Finished = plan, finished
	j := job.New(config)
	r.running.Go(func() { r.drive(j) })
}

// Run implements [lifecycle.Tasks].
func (r *runner) Run(ctx context.Context) (*job.Outcome, error) {
	defer r.running.Wait()
	defer r.stop()
	r.server.open()
	r.running.Go(r.keepJournal)
	select {
	case outcome := <-r.outcome:
		return outcome, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *runner) close() {
	r.stop()
	r.server.close()
	r.running.Wait()
}

func (r *runner) post(event func(*job.Job)) {
	select {
	case r.events <- event:
	case <-r.ctx.Done():
	}
}

func (r *runner) drive(j *job.Job) {
	ticker := time.NewTicker(job.TickInterval)
	defer ticker.Stop()
	var reported *heddlev1.Summary
	report := func(j *job.Job) {
		if summary := j.Summary(); !proto.Equal(summary, reported) {
			r.report(summary)
			reported = summary
		}
		r.reporter.offer(r.life, j)
	}
	for event := report; ; {
		j.Tick(time.Now())
		event(j)
		for range len(r.events) {
			(<-r.events)(j)
		}
		for _, news := range r.master.Take() {
			j.Observe(news)
		}
		effects := j.Decide()
		r.carryOut(effects)
		if effects.Outcome != nil {
			r.report(effects.Outcome.Summary)
			r.reporter.put(r.life, j)
			r.lastReport <- r.reporter.writing
			r.outcome <- effects.Outcome
			return
		}
		select {
		case event = <-r.events:
		case <-r.master.Ready():
			event = func(*job.Job) {}
		case <-ticker.C:
			event = report
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *runner) report(summary *heddlev1.Summary) {
	r.master.Report(summary)
	r.logNotices(summary.GetNotices())
}

// logNotices goes by their text, since a new one may come anywhere in the list.
func (r *runner) logNotices(notices []string) {
	for _, notice := range notices {
		if !r.logged[notice] {
			r.logged[notice] = true
			r.log.Warn(notice)
		}
	}
}

func (r *runner) carryOut(effects job.Effects) {
	for _, grant := range effects.Start {
		r.server.expect(grant.GetContainer().GetId())
		r.running.Go(func() { r.start(grant) })
	}
	for _, order := range effects.Orders {
		r.server.send(order.Container, order.Message)
	}
	// The demand goes first, or freed room could be granted again for the old one.
	if demand := effects.Demand; demand != nil {
		r.master.Request(demand.Requests, demand.AvoidNodes)
	}
	for _, container := range effects.Release {
		r.server.disconnect(container)
		r.master.Release(container)
	}
	r.unjournaled.put(effects.Finished...)
}

func (r *runner) start(grant *heddlev1.Grant) {
	ctx, cancel := context.WithTimeout(r.ctx, startTimeout)
	defer cancel()
	if err := r.master.Start(ctx, grant, r.launch); err != nil {
		r.post(func(j *job.Job) { j.StartFailed(grant.GetContainer().GetId(), err.Error()) })
	}
}

// keepJournal holds no task up: an entry that is late or lost costs a successor
// some work, and nothing else.
func (r *runner) keepJournal() {
	var batch []*mrpb.FinishedTask
	interval, pauses := journalInterval, retry.Doubling(2*journalInterval, time.Minute)
	for pause := interval; retry.Sleep(r.ctx, pause) == nil; {
		if len(batch) == 0 {
			select {
			case <-r.unjournaled.ready:
			case <-r.ctx.Done():
				return
			}
		}
		batch = append(batch, r.unjournaled.take()...)
		if len(batch) == 0 {
			continue
		}
		if err := r.journal.Append(r.ctx, batch); err == nil {
			interval += journalSlowdown
			batch, pause, pauses = nil, interval, retry.Doubling(min(2*interval, time.Minute), time.Minute)
		} else if r.ctx.Err() == nil {
			r.log.Warn("cannot journal finished tasks", "error", err)
			pause = pauses.NextBackOff()
		}
	}
}
