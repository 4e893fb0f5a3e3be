package job

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

func TestSkewIsNamed(t *testing.T) {
	for want, records := range map[string][]int64{
		`Skewed key: reduce 1 read 4600000 of 5000000 records, and 4140000 of them had the key "hot\xff"`: {200_000, 4_600_000, 200_000},
		"": {1_000_000, 2_000_000, 1_500_000},
	} {
		f := start(t, plan(nil, 0, 3))
		w := f.grant("a")
		for _, n := range records {
			f.succeed(w, func(s *mrpb.Success) {
				s.InputRecords, s.HeaviestKey, s.HeaviestKeyRecords = n, []byte("hot\xff"), n*9/10
			})
		}
		equal(t, "diagnoses", f.diagnoses(), want)
	}
}

func TestScratchWarningComesEarly(t *testing.T) {
	for free, want := range map[int64]int{99 * mib: 1, 100 * mib: 0} {
		f := start(t, plan(nil, 100, 1), func(c *Config) { c.Welcome.ClusterScratchFreeBytes = free })
		w := f.grant("a")
		for range 10 {
			f.succeed(w)
		}
		equal(t, "warnings", strings.Count(f.notices(), "100MiB of scratch"), want)
	}
}

func TestSummaryStaysWithinItsLimit(t *testing.T) {
	f := start(t, plan(nil, 200))
	w := f.grant("a")
	for task := range 200 {
		f.succeed(w, func(s *mrpb.Success) {
			s.Notices = []string{fmt.Sprint(task, strings.Repeat("x", 10_000))}
			for i := range 100 {
				s.Counters = append(s.Counters, &heddlev1.Counter{Group: "g", Name: fmt.Sprint(task, "-", i), Value: -1})
			}
		})
	}
	if size := proto.Size(f.outcome.Summary); size > 64<<10 {
		t.Errorf("the summary has %d bytes", size)
	}
	equal(t, "tasks counted", f.counter("tasks"), 200)
	mentions(t, f.notices(), "further warnings", "too many counters")
}

func TestAFinishedPipelineIsWhollyDone(t *testing.T) {
	f := start(t, graph(new(mrpb.Policy), nil, []uint32{0}, []uint32{1}, []uint32{2}, []uint32{3}, []uint32{4}, []uint32{5}))
	f.finish("a")
	equal(t, "progress", f.outcome.Summary.GetProgress(), 1)
}
