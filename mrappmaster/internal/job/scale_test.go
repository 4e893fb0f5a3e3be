package job

import (
	"runtime"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// The orders are all kept, as they would be if no worker read its stream.
func TestTenThousandMapsByFiveHundredReducers(t *testing.T) {
	const maps, reducers = 10_000, 500
	before := liveHeap()
	f := start(t, plan(late, maps, reducers))
	w := f.grant("a")
	for range maps {
		f.succeed(w, func(s *mrpb.Success) {
			for _, name := range "abcdefghijklmnopqrst" {
				s.Counters = append(s.Counters, &heddlev1.Counter{Group: "engine", Name: string(name), Value: 1})
			}
		})
		f.journal = nil
	}
	var waiting []*fakeWorker
	for f.wanted() > 0 {
		waiting = append(waiting, f.grantOnly("a"))
	}
	for _, w := range waiting {
		f.job.Receive(w.id, &mrpb.WorkerReport{Report: &mrpb.WorkerReport_HelloFromContainer{HelloFromContainer: w.id}})
	}
	orders := f.job.Decide().Orders
	fed := len(w.fed)
	for _, order := range orders {
		fed += len(order.Message.GetFeed().GetOutputs())
	}
	equal(t, "outputs fed", fed, maps*reducers)
	if held := liveHeap() - before; held > 32*mib {
		t.Errorf("the job and its unsent orders hold %d MiB", held/mib)
	} else {
		t.Logf("the job and its unsent orders hold %d MiB", held/mib)
	}
	runtime.KeepAlive(orders)
	runtime.KeepAlive(f)
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
