package containers

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/nodemanager/internal/shim"
)

type metrics struct {
	starts        prometheus.Histogram
	exits         *prometheus.CounterVec
	cpu           prometheus.Counter
	failedUploads prometheus.Counter
}

func newMetrics() *metrics {
	m := &metrics{
		starts: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "container_start_seconds", Help: "Time from a start request to its shim's taking it on, with the fetching of files.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		exits: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "container_exits_total", Help: "Started containers that have ended.",
		}, []string{"cause"}),
		cpu: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "container_cpu_seconds_total", Help: "CPU time of the containers that have ended.",
		}),
		failedUploads: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "log_upload_failures_total", Help: "Failed tries at putting a container's logs in the cluster store.",
		}),
	}
	for number := range heddlev1.ExitCause_name {
		if number != 0 {
			m.exitsBy(heddlev1.ExitCause(number))
		}
	}
	return m
}

func (m *metrics) exitsBy(cause heddlev1.ExitCause) prometheus.Counter {
	return m.exits.WithLabelValues(strings.ToLower(strings.TrimPrefix(cause.String(), "EXIT_CAUSE_")))
}

func (m *metrics) ended(outcome shim.Outcome) {
	m.exitsBy(outcome.Cause).Inc()
	m.cpu.Add(float64(outcome.CPUMillis) / 1000)
}

// Register adds the Manager's metrics to a registry.
func (m *Manager) Register(registry prometheus.Registerer) {
	overLive := func(name, help string, amount func(*heddlev1.Resources) float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() (sum float64) {
			m.mu.Lock()
			defer m.mu.Unlock()
			for _, c := range m.containers {
				if c.exit == nil {
					sum += amount(c.resources)
				}
			}
			return sum
		})
	}
	registry.MustRegister(m.metrics.starts, m.metrics.exits, m.metrics.cpu, m.metrics.failedUploads,
		overLive("containers", "Containers that are granted and have not ended.", func(*heddlev1.Resources) float64 { return 1 }),
		overLive("memory_used_bytes", "Memory granted to containers.",
			func(r *heddlev1.Resources) float64 { return float64(r.GetMemoryBytes()) }),
		overLive("cpu_used_cores", "CPUs granted to containers.",
			func(r *heddlev1.Resources) float64 { return float64(r.GetMilliCpus()) / 1000 }),
		overLive("gpu_used_devices", "GPUs granted to containers.", func(r *heddlev1.Resources) float64 { return float64(r.GetGpus()) }),
	)
}
