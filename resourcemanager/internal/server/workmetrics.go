package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// workCounters count what becomes of applications' work. Only the names of queues
// are labels, since users choose all others.
type workCounters struct {
	waited, lasted prometheus.Histogram
	taskAttempts   *prometheus.CounterVec
}

func histogram(registry prometheus.Registerer, name, help string, least float64) prometheus.Histogram {
	h := prometheus.NewHistogram(
		prometheus.HistogramOpts{Name: metricPrefix + name, Help: help, Buckets: prometheus.ExponentialBuckets(least, 3, 14)})
	registry.MustRegister(h)
	return h
}

func newWorkCounters(registry prometheus.Registerer) workCounters {
	c := workCounters{
		waited: histogram(registry, "application_wait_seconds", "Time from an application's submission to its first container.", 0.01),
		lasted: histogram(registry, "application_duration_seconds", "Time from an application's submission to its end.", 0.1),
		taskAttempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "task_attempts_total", Help: "Task attempts of the applications that have ended, as they reported them.",
		}, []string{"outcome"}),
	}
	registry.MustRegister(c.taskAttempts)
	c.countAttempts(nil) // A rate needs the zeros.
	return c
}

func (c workCounters) started(app *state.Application) {
	c.waited.Observe(time.Duration(max(app.Started-app.Submitted, 0)).Seconds())
}

func (c workCounters) ended(app *state.Application) {
	c.lasted.Observe(time.Duration(max(app.Ended-app.Submitted, 0)).Seconds())
	for _, stage := range app.Summary.GetStages() {
		c.countAttempts(stage)
	}
}

func (c workCounters) countAttempts(stage *heddlev1.StageSummary) {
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
