package spec

import (
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// Submission is what the properties ask of the cluster and the
// ApplicationMaster. Zero sizes leave the choice to Heddle.
type Submission struct {
	Name, Queue string
	Priority    int32
	// Local asks for the embedded cluster.
	Local bool
	// Maps and reduces share containers, which therefore fit the larger.
	MemoryBytes, MilliCPUs, GPUs int64
	Files, Archives              []string

	MapPolicy, ReducePolicy *mrpb.Policy
	Tuning                  *mrpb.Tuning
}

const mebibyte = 1 << 20

func readSubmission(r *reader, reduces bool) Submission {
	s := Submission{
		Name:         r.text(JobName, "streamjob"),
		Queue:        r.word("mapreduce.job.queuename", ""),
		Priority:     readPriority(r),
		Local:        r.word(framework, "") == "local",
		Files:        splitList(r.word("mapreduce.job.cache.files", "")),
		Archives:     splitList(r.word("mapreduce.job.cache.archives", "")),
		MapPolicy:    readPolicy(r, "map"),
		ReducePolicy: readPolicy(r, "reduce"),
		Tuning: &mrpb.Tuning{
			SortBufferBytes: int64(r.integer("mapreduce.task.io.sort.mb", 0, 1)) * mebibyte,
			MergeWidth:      uint32(r.integer("mapreduce.task.io.sort.factor", 0, 2)),
		},
	}
	s.ReducePolicy.SlowStart = r.fraction("mapreduce.job.reduce.slowstart.completedmaps", 0.05)
	if name := "mapreduce.map.output.compress"; r.has(name) {
		s.Tuning.CompressShuffle = new(r.boolean(name, false))
	}
	for _, stage := range []string{"map", "reduce"} {
		memory := int64(r.integer("mapreduce."+stage+".memory.mb", 0, -1)) * mebibyte
		cpus := int64(r.integer("mapreduce."+stage+".cpu.vcores", 0, 1)) * 1000
		gpus := r.long("mapreduce."+stage+".resource.yarn.io/gpu", 0, 0, int64(units.MaxGPUs))
		if stage == "map" || reduces {
			s.MemoryBytes, s.MilliCPUs, s.GPUs = max(s.MemoryBytes, memory), max(s.MilliCPUs, cpus), max(s.GPUs, gpus)
		}
	}
	return s
}

// readPriority centres Hadoop's five names on Heddle's default of zero.
func readPriority(r *reader) int32 {
	const name = "mapreduce.job.priority"
	word, levels := r.word(name, "NORMAL"), []string{"VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"}
	if word == "DEFAULT" {
		return 0
	}
	if i := slices.Index(levels, word); i >= 0 {
		return int32(i - len(levels)/2)
	}
	return int32(r.integer(name, 0, math.MinInt32))
}

func readPolicy(r *reader, stage string) *mrpb.Policy {
	const maxMillis = math.MaxInt64 / int64(time.Millisecond)
	timeout := r.long("mapreduce.task.timeout", 600_000, math.MinInt64, math.MaxInt64)
	return &mrpb.Policy{
		MaxAttempts:             uint32(r.integer("mapreduce."+stage+".maxattempts", 4, 1)),
		ToleratedFailurePercent: uint32(r.long("mapreduce."+stage+".failures.maxpercent", 0, 0, 100)),
		Timeout:                 durationpb.New(time.Duration(min(max(0, timeout), maxMillis)) * time.Millisecond),
		Speculate:               r.boolean("mapreduce."+stage+".speculative", true),
		RunningLimit:            uint32(max(0, r.integer("mapreduce.job.running."+stage+".limit", 0, -1))),
	}
}
