package server

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

const (
	metricPrefix  = "heddle_resourcemanager_"
	censusTimeout = 2 * time.Second
)

// Counters count what is committed while this ResourceManager leads. Only the
// names of queues are labels, since users choose all others.
type Counters struct {
	submitted, attempts, granted, lostNodes, preempted prometheus.Counter
	passes, waited, lasted                             prometheus.Histogram
	ended, taskAttempts                                *prometheus.CounterVec
	// exited finds the counter of a cause without making its label.
	exited        map[heddlev1.ExitCause]prometheus.Counter
	exitedByLabel *prometheus.CounterVec
}

// NewCounters registers the counters.
func NewCounters(registry prometheus.Registerer) *Counters {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, labels)
		registry.MustRegister(vector)
		return vector
	}
	histogram := func(name, help string, least float64) prometheus.Histogram {
		buckets := prometheus.ExponentialBuckets(least, 3, 14)
		h := prometheus.NewHistogram(prometheus.HistogramOpts{Name: metricPrefix + name, Help: help, Buckets: buckets})
		registry.MustRegister(h)
		return h
	}
	c := &Counters{
		submitted:     counter("applications_submitted_total", "Applications accepted.").WithLabelValues(),
		ended:         counter("applications_ended_total", "Applications that have ended and cleaned up.", "state"),
		attempts:      counter("attempts_started_total", "ApplicationMasters started.").WithLabelValues(),
		granted:       counter("containers_granted_total", "Containers granted, ApplicationMasters' among them.").WithLabelValues(),
		exited:        map[heddlev1.ExitCause]prometheus.Counter{},
		exitedByLabel: counter("containers_ended_total", "Containers that have ended.", "cause"),
		preempted: counter("containers_preempted_total",
			"Containers killed to give a queue its guarantee, ApplicationMasters' aside.").WithLabelValues(),
		passes:       histogram("scheduler_pass_seconds", "Time to schedule, and to pass on the news, after each batch of events.", 1e-6),
		waited:       histogram("application_wait_seconds", "Time from an application's submission to its first container.", 0.01),
		lasted:       histogram("application_duration_seconds", "Time from an application's submission to its end.", 0.1),
		taskAttempts: counter("task_attempts_total", "Task attempts of the applications that have ended, as they reported them.", "outcome"),
		lostNodes:    counter("nodes_lost_total", "Nodes that fell silent or came back without their state.").WithLabelValues(),
	}
	// A rate misses the first event of a series that did not start at zero.
	c.countAttempts(nil)
	for _, end := range endStates {
		c.ended.WithLabelValues(leader.StateName(end))
	}
	for number := range heddlev1.ExitCause_name {
		if cause := heddlev1.ExitCause(number); number != 0 {
			c.exited[cause] = c.exitedFor(cause)
		}
	}
	return c
}

// Passed counts one pass of the scheduler.
func (c *Counters) Passed(took time.Duration) { c.passes.Observe(took.Seconds()) }

// Count counts one event.
func (c *Counters) Count(event state.Event) {
	switch e := event.(type) {
	case state.Submitted:
		c.submitted.Inc()
	case state.Settled:
		c.ended.WithLabelValues(leader.StateName(e.App.State)).Inc()
		c.lasted.Observe(time.Duration(max(e.App.Ended-e.App.Submitted, 0)).Seconds())
		for _, stage := range e.App.Summary.GetStages() {
			c.countAttempts(stage)
		}
	case state.Granted:
		c.granted.Inc()
		if e.Container.IsMaster() {
			c.attempts.Inc()
		}
		if e.Container.IsMaster() && e.Container.Attempt == 1 {
			c.waited.Observe(time.Duration(max(e.Container.App.Started-e.Container.App.Submitted, 0)).Seconds())
		}
	case state.Revoked:
		if e.Container.RevokedBecause != "" {
			c.preempted.Inc()
		}
	case state.Exited:
		c.exitedFor(e.Exit.GetCause()).Inc()
	case state.NodeVoided:
		c.lostNodes.Inc()
	}
}

func (c *Counters) exitedFor(cause heddlev1.ExitCause) prometheus.Counter {
	if counter := c.exited[cause]; counter != nil {
		return counter
	}
	return c.exitedByLabel.WithLabelValues(enumLabel(heddlev1.ExitCause_name[int32(cause)], "EXIT_CAUSE_"))
}

func enumLabel(name, prefix string) string { return strings.ToLower(strings.TrimPrefix(name, prefix)) }

// Gauges reads the gauges at each scrape. Those of the cluster come from the
// leader alone, so that a sum over ResourceManagers is right.
func (s *Server) Gauges() prometheus.Collector { return gauges{s} }

type gauges struct{ *Server }

// Describe says nothing, since the set of gauges changes with the lead.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	labelled := func(name, help string, labels prometheus.Labels, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricPrefix+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	gauge := func(name, help string, value float64) { labelled(name, help, nil, value) }

	ctx, cancel := context.WithTimeout(context.Background(), censusTimeout)
	defer cancel()
	census, err := replica.Peek(ctx, g.Replica, (*leader.Leader).Census)
	raft := g.Raft.Status()
	gauge("leader", "Whether this ResourceManager leads, and can commit.", service.Truth(err == nil && g.Raft.CommitProblem() == nil))
	gauge("ready", "Whether this ResourceManager can do its job, as /readyz says.", service.Truth(g.Ready() == nil))
	gauge("raft_has_leader", "Whether this ResourceManager knows of a leader.", service.Truth(raft.Leader != ""))
	gauge("raft_term", "The current Raft term.", float64(raft.Term))
	gauge("raft_last_index", "The last entry of this Raft log.", float64(raft.LastIndex))
	gauge("raft_commit_index", "The last entry known to be committed.", float64(raft.Committed))
	if err != nil {
		return
	}
	if work, err := replica.Peek(ctx, g.Replica, (*leader.Leader).Work); err == nil {
		workGauges(work, labelled)
	}
	g.usageGauges(ctx, labelled)
	const milli = 1000
	gauge("memory_capacity_bytes", "Memory of the nodes that can take containers.", float64(census.Capacity.Memory))
	gauge("memory_used_bytes", "Memory granted on those nodes.", float64(census.Used.Memory))
	gauge("cpu_capacity_cores", "CPUs of the nodes that can take containers.", float64(census.Capacity.CPU)/milli)
	gauge("cpu_used_cores", "CPUs granted on those nodes.", float64(census.Used.CPU)/milli)
	gauge("gpu_capacity_devices", "GPUs of the nodes that can take containers.", float64(census.Capacity.GPUs))
	gauge("gpu_used_devices", "GPUs granted on those nodes.", float64(census.Used.GPUs))
	gauge("containers", "Containers that hold room on a node.", float64(census.Containers))
	gauge("suspects_itself", "Whether most nodes are silent, so that none is yet declared lost.", service.Truth(census.Suspecting))
	for number, name := range heddlev1.NodeState_name {
		if number != 0 {
			labelled("nodes", "Known nodes.", prometheus.Labels{"state": enumLabel(name, "NODE_STATE_")},
				float64(census.NodesByState[heddlev1.NodeState(number)]))
		}
	}
	for number := range heddlev1.ApplicationState_name {
		if s := heddlev1.ApplicationState(number); number != 0 {
			labelled("applications", "Remembered applications.",
				prometheus.Labels{"state": leader.StateName(s)}, float64(census.ApplicationsByState[s]))
		}
	}
	for _, member := range g.Members() {
		peer := prometheus.Labels{"peer": member.GetName()}
		labelled("raft_peer_reachable", "Whether the leader hears from a ResourceManager.", peer, service.Truth(member.GetReachable()))
		labelled("raft_peer_impaired", "Whether a ResourceManager has no data, cannot store or lags.",
			peer, service.Truth(member.GetProblem() != ""))
	}
}

func (c *Counters) countAttempts(stage *heddlev1.StageSummary) {
	c.taskAttempts.WithLabelValues("succeeded").Add(float64(stage.GetDone()))
	c.taskAttempts.WithLabelValues("failed").Add(float64(stage.GetFailedAttempts()))
	c.taskAttempts.WithLabelValues("stopped").Add(float64(stage.GetStoppedAttempts()))
}

// workGauges reports the queues, and the tasks of the applications under way.
func workGauges(work leader.Work, gauge func(name, help string, labels prometheus.Labels, value float64)) {
	gauge("scheduler_reservations", "Containers and gangs for which room is being kept.", nil, float64(work.Reservations))
	for state, count := range map[string]int64{"waiting": work.WaitingTasks, "running": work.RunningTasks} {
		gauge("tasks", "Unfinished tasks, as the ApplicationMasters report them.", prometheus.Labels{"state": state}, float64(count))
	}
	for _, queue := range work.Queues {
		name := queue.GetSpec().GetName()
		for _, amount := range []struct {
			name, help string
			value      *heddlev1.Resources
		}{
			{"guaranteed", "that a queue is guaranteed.", queue.GetGuarantee()},
			{"ceiling", "that a queue may hold at most.", queue.GetCeiling()},
			{"used", "held in a queue and those below it.", queue.GetUsed()},
			{"wanted", "asked for in a queue and those below it, and not yet granted.", queue.GetWanted()},
		} {
			labels := prometheus.Labels{"queue": name}
			gauge("queue_memory_"+amount.name+"_bytes", "Memory "+amount.help, labels, float64(amount.value.GetMemoryBytes()))
			gauge("queue_cpu_"+amount.name+"_cores", "CPUs "+amount.help, labels, float64(amount.value.GetMilliCpus())/float64(units.CPU))
			gauge("queue_gpu_"+amount.name+"_devices", "GPUs "+amount.help, labels, float64(amount.value.GetGpus()))
		}
		for state, count := range map[string]uint32{"pending": queue.GetPendingApplications(), "running": queue.GetRunningApplications()} {
			gauge("queue_applications", "Applications in a queue and those below it.",
				prometheus.Labels{"queue": name, "state": state}, float64(count))
		}
	}
}

// usageGauges reports each queue's totals. They are not counters: a container's end
// is dated a moment before it is committed, and Prometheus would take so small a fall for a reset.
func (g gauges) usageGauges(ctx context.Context, gauge func(name, help string, labels prometheus.Labels, value float64)) {
	byQueue, err := replica.Call(ctx, g.Replica, func(l *leader.Leader, reply func(*heddlev1.GetUsageResponse, error)) {
		reply(l.Usage(&heddlev1.GetUsageRequest{By: heddlev1.UsageGrouping_USAGE_GROUPING_QUEUE}))
	})
	if err != nil {
		return // It has lost the lead, or the cluster has no accounts yet.
	}
	for _, account := range byQueue.GetAccounts() {
		queue, usage := prometheus.Labels{"queue": account.GetName()}, account.GetUsage()
		gauge("usage_memory_granted_byte_seconds", "Memory granted in a queue, over time.", queue, usage.GetMemoryByteMillis()/1e3)
		gauge("usage_cpu_granted_seconds", "CPUs granted in a queue, over time.", queue, usage.GetCpuMicros()/1e6)
		gauge("usage_gpu_granted_seconds", "GPUs granted in a queue, over time.", queue, usage.GetGpuMillis()/1e3)
		gauge("usage_memory_used_byte_seconds", "Memory that a queue's ended containers used.", queue, usage.GetUsedMemoryByteMillis()/1e3)
		gauge("usage_cpu_used_seconds", "CPU time that a queue's ended containers used.", queue, usage.GetUsedCpuMicros()/1e6)
	}
}
