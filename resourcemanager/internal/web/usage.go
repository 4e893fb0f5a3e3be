package web

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
)

const (
	sampleEvery = 5 * time.Second
	usageSpan   = time.Hour
)

// usage is the cluster's recent past. Each ResourceManager keeps its own, so a
// change of leader loses none.
type usage struct {
	mu      sync.Mutex
	samples []sample
}

type sample struct {
	at               time.Time
	memory, cpu, gpu float64
}

func sampleOf(cluster *heddlev1.Cluster, now time.Time) sample {
	used, capacity := cluster.GetUsed(), cluster.GetCapacity()
	return sample{
		at: now, memory: share(used.GetMemoryBytes(), capacity.GetMemoryBytes()),
		cpu: share(used.GetMilliCpus(), capacity.GetMilliCpus()), gpu: share(used.GetGpus(), capacity.GetGpus()),
	}
}

// SampleUsage feeds the overview's chart until ctx ends.
func (s *Site) SampleUsage(ctx context.Context) {
	for retry.Sleep(ctx, sampleEvery) == nil {
		s.sampleOnce(ctx)
	}
}

// sampleOnce leaves a gap if no leader answers.
func (s *Site) sampleOnce(ctx context.Context) {
	client, err := s.gateway.Own()
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	cluster, err := client.GetCluster(ctx, &heddlev1.GetClusterRequest{})
	if err != nil {
		return
	}
	s.usage.mu.Lock()
	defer s.usage.mu.Unlock()
	s.usage.samples = slices.DeleteFunc(append(s.usage.samples, sampleOf(cluster, time.Now())),
		func(old sample) bool { return time.Since(old.at) > usageSpan })
}

// A chart has SVG points in a box of 1000 by 100.
type chart struct {
	Span                   string
	Area, Memory, CPU, GPU string
}

func (u *usage) chart(latest sample) chart {
	u.mu.Lock()
	samples := append(slices.Clone(u.samples), latest)
	u.mu.Unlock()
	span := latest.at.Sub(samples[0].at).Truncate(time.Minute) + time.Minute
	x := func(s sample) float64 { return 1000 * (1 - latest.at.Sub(s.at).Seconds()/span.Seconds()) }
	var memory, cpu, gpu strings.Builder
	for _, s := range samples {
		fmt.Fprintf(&memory, "%.1f,%.1f ", x(s), 100*(1-s.memory))
		fmt.Fprintf(&cpu, "%.1f,%.1f ", x(s), 100*(1-s.cpu))
		fmt.Fprintf(&gpu, "%.1f,%.1f ", x(s), 100*(1-s.gpu))
	}
	return chart{
		Span: fmt.Sprintf("%d min ago", span/time.Minute), Memory: memory.String(), CPU: cpu.String(), GPU: gpu.String(),
		Area: fmt.Sprintf("%.1f,100 %s1000,100", x(samples[0]), memory.String()),
	}
}
