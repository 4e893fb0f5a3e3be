//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// writeEvents writes a log in which every tenth event comes twice, and returns
// the lines that testdata/events should make of it.
func writeEvents(s *harness.Sandbox, name string) (want tally) {
	const eventsPerUser, pages, prime = 16, 100_000, 2_147_483_647
	events := scaled(sortLines * 10 / 11)
	writeLines(s, name, func(yield func([]byte) bool) {
		var line []byte
		for position := range events + events/10 {
			i := position * prime % events
			random := rand.NewPCG(uint64(i), 1)
			line = fmt.Appendf(line[:0], "%016x %08x %08x %08d %016x%016x%016x%07x", random.Uint64(), i/eventsPerUser,
				uint64(i%eventsPerUser)*1000+random.Uint64()%1000, random.Uint64()%pages,
				random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64()>>36)
			if !yield(line) {
				return
			}
			if position < events {
				want.add(fmt.Appendf(line, " %d", i%eventsPerUser+1))
			}
		}
	})
	return want
}

func TestPipelineAgainstItsJobsOnS3(t *testing.T) {
	s := harness.New(t)
	server, err := peers.StartS3(t.Context(), t.TempDir())
	must(t, err)
	t.Cleanup(server.Close)
	for name, value := range server.Environment() {
		s = s.WithEnv(name + "=" + value)
	}
	racePipeline(s, "S3", "s3://"+peers.Bucket+"/bench/")
}

// One DataNode keeps one replica, which is the best case for the separate jobs.
func TestPipelineAgainstItsJobsOnHDFS(t *testing.T) {
	s := harness.New(t)
	server, err := peers.StartHDFS(t.Context(), t.TempDir(), 1)
	must(t, err)
	t.Cleanup(server.Close)
	racePipeline(s.WithEnv("HADOOP_CONF_DIR="+server.Hadoop.ConfDir), "HDFS", "hdfs://"+peers.NameService+"/bench/")
}

// Both contenders run the same functions with default settings on a running
// cluster, read the same input from the store and write the same output to it.
// The store shares the cores, and its CPU time is not in the report.
func racePipeline(s *harness.Sandbox, store, root string) {
	const pipeline, jobs = "one pipeline", "three jobs"
	want := writeEvents(s, "in")
	s.MustRun("fs", "mkdir", "-p", root)
	s.MustRun("fs", "put", "in", root+"in")
	c := startCluster(s)
	events := c.WithBinary(harness.Build(s.T, "test/bench/testdata/events"))
	// through takes steps and the folders that they write, in pairs.
	through := func(name string, steps ...[2]string) contender {
		entrant := onCluster(c, name)
		entrant.run = func() {
			input := "in"
			for _, step := range steps {
				events.MustRun(step[0], root+input, root+step[1])
				input = step[1]
			}
		}
		entrant.check = func() {
			s.MustRun("fs", "get", root+"out", "out")
			holds(s, want)()
		}
		entrant.finish = func() {
			for _, step := range steps {
				s.MustRun("fs", "rm", "-r", root+step[1])
			}
		}
		return entrant
	}
	race(s, "Three sorts of 1 GB on "+store,
		through(pipeline, [2]string{"all", "out"}),
		through(jobs, [2]string{"distinct", "distinct"}, [2]string{"number", "numbered"}, [2]string{"by-page", "out"}),
	).judgeSpeed(pipeline, atLeast(1.5), jobs)
}
