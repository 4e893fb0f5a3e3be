package nodemanager

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/internal/cluster/service"
)

func (n *node) register(registry prometheus.Registerer, link *link) {
	gauge := func(name, help string, value func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value))
	}
	counter := func(name, help string, value func() float64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, value))
	}
	capacity := n.hello.GetCapacity()
	gauge("memory_capacity_bytes", "Memory that containers may be granted.", func() float64 { return float64(capacity.GetMemoryBytes()) })
	gauge("cpu_capacity_cores", "CPUs that containers may be granted.", func() float64 { return float64(capacity.GetMilliCpus()) / 1000 })
	gauge("gpu_capacity_devices", "GPUs that containers may be granted.", func() float64 { return float64(capacity.GetGpus()) })
	gauge("connected", "Whether the node has a link to the leading ResourceManager.",
		func() float64 { return service.Truth(link.connected.Load()) })
	gauge("healthy", "Whether the health checks let the node take containers.",
		func() float64 { return service.Truth(n.health.Health().GetProblem() == "") })
	gauge("separates_users", "Whether containers run as their submitters.", func() float64 { return service.Truth(n.accounts != nil) })
	gauge("scratch_free_bytes", "Free space in the usable work directories.",
		func() float64 { return float64(n.health.Health().GetScratchFreeBytes()) })
	gauge("work_dirs_set_aside", "Work directories that are full or faulty.",
		func() float64 { return float64(len(n.config.WorkDirs) - len(n.health.Usable())) })
	gauge("cache_bytes", "Size of the cache of shipped files.", func() float64 { return float64(n.cache.Stats().Bytes) })
	gauge("user_cache_bytes", "Size of the caches that users' containers fill.", func() float64 { return float64(n.userCaches.Bytes()) })
	counter("cache_hits_total", "Shipped files found in the cache.", func() float64 { return float64(n.cache.Stats().Hits) })
	counter("cache_misses_total", "Shipped files fetched from the cluster store.", func() float64 { return float64(n.cache.Stats().Misses) })
	n.containers.Register(registry)
}
