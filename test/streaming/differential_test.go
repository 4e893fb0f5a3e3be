//go:build integration

package streaming_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/internal/mr/streaming/pipe"
	"github.com/heddle/heddle/test/internal/harness"
)

// onHeddle runs a job as Hadoop's users would, and reads its counters as their tools do.
func onHeddle(mapred *harness.Sandbox, line, output string) outcome {
	result := mapred.Run(append([]string{"streaming", "--local", "-output", output}, pipe.Split(line)...)...)
	o := outcome{code: result.Code, log: result.Stderr, counters: map[string]int64{}}
	var group string
	for line := range strings.Lines(result.Stderr) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); strings.HasPrefix(line, "\t\t") {
			o.counters[group+"/"+name], _ = strconv.ParseInt(value, 10, 64)
		} else {
			group = name
		}
	}
	return o
}

// TestSameAsHadoop runs each comparison on both sides, in one directory.
func TestSameAsHadoop(t *testing.T) {
	t.Parallel()
	heddle := asMapred(harness.New(t))
	dir := heddle.Dir
	writeFiles(t, dir, sampleFiles())
	hadoop := &batch{dir: dir}
	var outcomes []func(*testing.T) outcome
	for i, c := range comparisons {
		outcomes = append(outcomes, hadoop.add(t, c.line, fmt.Sprint("hadoop-", i)))
	}
	hadoop.run(t)
	for i, c := range comparisons {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			want := outcomes[i](t)
			if want.code != c.code {
				t.Fatalf("Hadoop's exit code is %d, not %d\n%s", want.code, c.code, want.log)
			}
			got := onHeddle(heddle.For(t), c.line, fmt.Sprint("heddle-", i))
			if got.code != want.code {
				t.Fatalf("exit code %d, want %d\n%s", got.code, want.code, got.log)
			}
			if c.code == 0 {
				compareOutputs(t, filepath.Join(dir, fmt.Sprint("hadoop-", i)), filepath.Join(dir, fmt.Sprint("heddle-", i)), c.key)
				compareCounters(t, want, got, c.line)
			}
		})
	}
}

func compareOutputs(t *testing.T, wantDir, gotDir, key string) {
	t.Helper()
	want, got := readFiles(t, wantDir), readFiles(t, gotDir)
	if key != "" {
		for _, files := range []map[string]string{want, got} {
			for name, text := range files {
				files[name] = sortWithinKeys(text, regexp.MustCompile(key))
			}
		}
	}
	if !maps.Equal(want, got) {
		t.Errorf("-Hadoop +Heddle:\n%.3000s", cmp.Diff(want, got))
	}
}

// sortWithinKeys orders each run of lines that share a key, and moves no other.
func sortWithinKeys(text string, key *regexp.Regexp) string {
	lines := slices.Collect(strings.Lines(text))
	for rest := lines; len(rest) > 0; {
		n := 1
		for n < len(rest) && key.FindString(rest[n]) == key.FindString(rest[0]) {
			n++
		}
		slices.Sort(rest[:n])
		rest = rest[n:]
	}
	return strings.Join(lines, "")
}

// compareCounters checks the user's counters, and those of Hadoop's that do not
// depend on how an engine spills.
func compareCounters(t *testing.T, want, got outcome, line string) {
	t.Helper()
	const framework = "Map-Reduce Framework/"
	names := []string{
		framework + "Map input records", framework + "Map output records", framework + "Reduce input groups", framework + "Reduce output records",
	}
	if !strings.Contains(line, "-combiner") && !strings.Contains(line, "aggregate") {
		names = append(names, framework+"Reduce input records")
	}
	for name := range want.counters {
		if strings.HasPrefix(name, "Seen/") {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if got.counters[name] != want.counters[name] {
			t.Errorf("%s is %d, want %d", name, got.counters[name], want.counters[name])
		}
	}
}

// An encoding is a way to write part files, and the options that read them.
type encoding struct{ name, write, read string }

// encodings leaves out zstd, for which Hadoop needs a native library that its
// jars do not hold.
func encodings() []encoding {
	const (
		compress = "-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress."
		write    = " -input large.txt -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat"
		read     = " -inputformat SequenceFileInputFormat"
	)
	all := []encoding{{"sequence", write, read}}
	for _, codec := range []string{"GzipCodec", "DefaultCodec", "BZip2Codec", "SnappyCodec", "Lz4Codec"} {
		all = append(all,
			encoding{"text-" + codec, compress + codec + " -input large.txt", ""},
			encoding{"block-" + codec, compress + codec + " -D mapred.output.compression.type=BLOCK" + write, read},
			// A stream for each record is slow, so these get less.
			encoding{"record-" + codec, compress + codec + strings.Replace(write, "large.txt", "table.tsv", 1), read})
	}
	return all
}

// TestFilesCrossBothWays has each side read what the other wrote. Both must find
// the records that went in, and name their files alike.
func TestFilesCrossBothWays(t *testing.T) {
	t.Parallel()
	const (
		writing = " -mapper 'sed s/^./&\t/' -numReduceTasks 0"
		// Several maps a file put split edges among the sync markers.
		reading = "-D mapreduce.job.maps=5 -mapper cat -reducer cat -input "
	)
	heddle := asMapred(harness.New(t))
	dir, samples := heddle.Dir, sampleFiles()
	writeFiles(t, dir, samples)
	hadoop := &batch{dir: dir}
	outcomes := map[string][]func(*testing.T) outcome{}
	for _, e := range encodings() {
		onHeddle(heddle.For(t), e.write+writing, "ours/"+e.name).mustSucceed(t)
		outcomes[e.name] = append(outcomes[e.name],
			hadoop.add(t, e.write+writing, "theirs/"+e.name),
			hadoop.add(t, reading+"ours/"+e.name+e.read, "they-read/"+e.name))
	}
	hadoop.run(t)
	for _, e := range encodings() {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			for _, result := range outcomes[e.name] {
				result(t).mustSucceed(t)
			}
			ours, theirs := readFiles(t, filepath.Join(dir, "ours", e.name)), readFiles(t, filepath.Join(dir, "theirs", e.name))
			if diff := cmp.Diff(slices.Sorted(maps.Keys(theirs)), slices.Sorted(maps.Keys(ours))); diff != "" {
				t.Errorf("file names, -Hadoop +Heddle:\n%s", diff)
			}
			onHeddle(heddle.For(t), reading+"theirs/"+e.name+e.read, "we-read/"+e.name).mustSucceed(t)
			compareOutputs(t, filepath.Join(dir, "they-read", e.name), filepath.Join(dir, "we-read", e.name), firstField)

			read, err := os.ReadFile(filepath.Join(dir, "we-read", e.name, "part-00000"))
			check(t, err)
			source := samples[regexp.MustCompile(`-input (\S+)`).FindStringSubmatch(e.write)[1]]
			if !slices.Equal(linesWithoutTabs(string(read)), linesWithoutTabs(source)) {
				t.Error("the records read are not those that were written")
			}
		})
	}
}

func linesWithoutTabs(text string) []string {
	return slices.Sorted(strings.Lines(strings.ReplaceAll(text, "\t", "")))
}
