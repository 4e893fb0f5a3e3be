package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
)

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
