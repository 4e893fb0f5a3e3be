//go:build bench

package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// The streaming job keeps Hadoop's defaults, so it has one reducer, and it sends
// each line through four pipes.
func TestStreamingAgainstNativeSort(t *testing.T) {
	const native, streaming = "the bundled sort", "streaming cat and cat"
	s := harness.New(t)
	writeRandomLines(s, "in", sortLines)
	race(s, "Sort, 1 GB, through pipes", checked(holdsSorted(s, "in"),
		embedded(s, native, "sort", "in", "out"),
		embedded(s, streaming, "streaming", "-input", "in", "-output", "out", "-mapper", "cat", "-reducer", "cat",
			"-D", "heddle.output.trailing.separator=false"),
	)...).judgeSpeed(streaming, atLeast(0.5), native)
}

func TestRaceStreamingSort(t *testing.T) {
	s := harness.New(t)
	bytes := writeRandomLines(s, "in", sortLines)
	holdsAll := holds(s, tallyOf(linesOf(s, "in"), "\t"))
	raceStreaming(s, "Streaming sort, 1 GB", hadoopJob{bytes: bytes, swell: linesSwell}, "cat", "cat", func() {
		holdsAll()
		for part := range cores { // Keys are hashed, so only each part is in order.
			assertSorted(s, fmt.Sprintf("out/part-%05d", part))
		}
	})
}

// The scripts do as little as scripts can, so every word crosses the shuffle.
func TestRaceStreamingWordCount(t *testing.T) {
	s := harness.New(t)
	bytes, want := writeProse(s, "in")
	mapper := script(s, "split", `exec tr -s ' ' '\n'`)
	reducer := script(s, "count", `uniq -c | awk 'NF == 2 { print $2 "\t" $1 }'`)
	raceStreaming(s, "Streaming word count, 1 GB", hadoopJob{bytes: bytes, swell: wordsSwell}, mapper, reducer, holds(s, want))
}

func raceStreaming(s *harness.Sandbox, work string, job hadoopJob, mapper, reducer string, check func()) {
	args := []string{"-input", "in", "-output", "out", "-mapper", mapper, "-reducer", reducer, "-numReduceTasks", fmt.Sprint(cores)}
	job.class, job.reducers, job.args = "org.apache.hadoop.streaming.HadoopStreaming", cores, args
	race(s, work, checked(check,
		embedded(s, heddle, slices.Concat([]string{"streaming"}, args)...),
		embedded(s, unsynced(heddle), slices.Concat([]string{"streaming", "--skip-sync"}, args)...),
		job.local(s, hadoopLocal),
		job.onYARN(s),
	)...).judgeUnsynced(heddle, atLeast(3), hadoopLocal, hadoopOnYARN)
}

func script(s *harness.Sandbox, name, body string) string {
	must(s.T, os.WriteFile(s.Path(name), []byte("#!/bin/sh\nexport LC_ALL=C\n"+body+"\n"), 0o777))
	return s.Path(name)
}
