package server

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

// GetUsage answers every user, as listings do, which show what each application holds.
func (s clientService) GetUsage(ctx context.Context, request *heddlev1.GetUsageRequest) (*heddlev1.GetUsageResponse, error) {
	return replica.Ask(ctx, s.Replica, (*leader.Leader).Usage, request)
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
