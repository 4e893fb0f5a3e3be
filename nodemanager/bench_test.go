package nodemanager_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// BenchmarkContainer times a program that does nothing, from its grant to its reported exit.
func BenchmarkContainer(b *testing.B) {
	r := startRig(b)
	for b.Loop() {
		grant := r.Grant(appA, units.GiB)
		r.Send(&heddlev1.NodeOrders{Assigned: []*heddlev1.Assignment{{Container: grant, Launch: &heddlev1.Launch{Command: []string{"true"}}}}})
		r.wantExit(grant, exited, 0)
	}
}

// BenchmarkReadFiles counts the CPU time of both ends of a direct call, over TLS on loopback.
func BenchmarkReadFiles(b *testing.B) {
	const size = 32 << 20
	r := startRig(b)
	r.output(r.sh("true"))
	r.must(os.WriteFile(r.path("disk-1", "heddle-node-1", "apps", appA, "served", "f"), noise(size), 0o600))
	cpu := func() time.Duration {
		var usage syscall.Rusage
		r.must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	request, before := &heddlev1.ReadFilesRequest{Ranges: []*heddlev1.FileRange{whole("f", size)}}, cpu()
	b.SetBytes(size)
	for b.Loop() {
		r.must(r.readDirectly(appA, request, func(*heddlev1.FileChunk) error { return nil }))
	}
	b.ReportMetric((cpu()-before).Seconds()/(float64(b.N)*size/1e9), "cpu-s/GB")
}
