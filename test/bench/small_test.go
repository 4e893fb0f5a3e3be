//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// writeFewLines writes the input of a small job, and returns its words.
func writeFewLines(s *harness.Sandbox, name string) wordCounts {
	text := bytes.Join(bytes.SplitAfterN(dictionary(s), []byte("\n"), 201)[:200], nil)
	s.Write(name, string(text))
	counts := wordCounts{}
	counts.add(text, 1)
	return counts
}

func TestRaceSmallJob(t *testing.T) {
	s := harness.New(t)
	counts := writeFewLines(s, "in")

	c := startCluster(s)
	job := hadoopJob{class: hadoopWordCount, bytes: len(s.Read("in")), swell: wordsSwell, reducers: 1, args: []string{"in", "out"}}
	yarn := job.onYARN(s)
	result := race(s, "Word count, 200 lines", checked(holds(s, counts.tally()),
		onCluster(c, heddleOnCluster, "mr", "wordcount", "in", "out"),
		onCluster(c, unsynced(heddleOnCluster), "mr", "wordcount", "--skip-sync", "in", "out"),
		embedded(s, heddleEmbedded, "wordcount", "in", "out"),
		embedded(s, unsynced(heddleEmbedded), "wordcount", "--skip-sync", "in", "out"),
		job.local(s, hadoopLocal),
		yarn,
	)...)
	result.judgeUnsynced(heddleOnCluster, atLeast(100), hadoopOnYARN)
	result.judgeUnsynced(heddleOnCluster, atLeast(10), hadoopLocal)
	result.judgeUnsynced(heddleEmbedded, atLeast(5), hadoopLocal)
}

// By default Heddle packs small files into a few maps, and Hadoop gives each its
// own. Both can do the other, so both race both ways.
func TestRaceManyFiles(t *testing.T) {
	const (
		fileBytes     = 80
		heddleByFile  = "Heddle, a map a file, no sync"
		hadoopPacked  = hadoopLocal + ", files packed"
		hadoopByFile  = hadoopLocal + ", a map a file"
		startPrograms = "/bin/true, once a file"
	)
	s := harness.New(t)
	files, counts := scaled(10_000), wordCounts{}
	for i, line := range bytes.SplitN(dictionary(s), []byte("\n"), files+1)[:files] {
		padded := fmt.Appendf(nil, "%-*.*s\n", fileBytes-1, fileBytes-1, line)
		s.Write(fmt.Sprintf("in/%05d", i), string(padded))
		counts.add(padded, 1)
	}

	c := startCluster(s)
	byFile := onCluster(c, heddleByFile, "mr", "wordcount", "--skip-sync", fmt.Sprintf("--split-size=%dB", fileBytes), "in", "out")
	byFile.check = hadTasks(c, files, 1)
	job := hadoopJob{class: hadoopWordCount, bytes: files * fileBytes, swell: linesSwell, reducers: 1, args: []string{"in", "out"}}
	packed := job
	packed.args = []string{"-Dmapreduce.job.inputformat.class=org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat", "in", "out"}
	s.Write("arguments", strings.Repeat("x\n", files))
	programs := tool(s, startPrograms, "xargs", "--arg-file=arguments", "--max-args=1", fmt.Sprint("--max-procs=", cores), "/bin/true")
	programs.peer = false // It is a yardstick, which every run needs.

	result := race(s, "Word count, 10,000 one-line files", append(checked(holds(s, counts.tally()),
		onCluster(c, heddle, "mr", "wordcount", "in", "out"),
		onCluster(c, unsynced(heddle), "mr", "wordcount", "--skip-sync", "in", "out"),
		byFile,
		packed.local(s, hadoopPacked),
		job.local(s, hadoopByFile),
	), programs)...)
	result.judgeUnsynced(heddle, atLeast(20), hadoopByFile)
	result.judgeUnsynced(heddle, atLeast(20), hadoopPacked)
	result.judgeSpeed(heddleByFile, atLeast(20), hadoopByFile)
	overhead := result.median(heddleByFile) - result.median(unsynced(heddle))
	result.judge("Time that a task adds ÷ time to run /bin/true", ratio(overhead, result.median(startPrograms)), atMost(1))
}
