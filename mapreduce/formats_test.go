package mapreduce_test

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/mapreduce"
)

// quoting writes each record of an input as Go would quote it.
func quoting[R any](input mapreduce.Input[R], verb string) mapreduce.Job[string, nothing] {
	return mapreduce.Job[string, nothing]{
		MapOnly: true,
		Source: mapreduce.MapFrom(input, func(_ *mapreduce.Task, records iter.Seq[R], emit func(string, nothing)) error {
			for record := range records {
				emit(fmt.Sprintf(verb, record), nothing{})
			}
			return nil
		}),
	}
}

func TestInputsAtEverySplitSize(t *testing.T) {
	wholeFile := mapreduce.Input[[]byte]{Read: func(c *mapreduce.Chunk, yield func([]byte, int64) bool) error {
		data, err := io.ReadAll(c)
		yield(data, 0)
		return err
	}}
	eachByte := mapreduce.Input[[]byte]{Splittable: true, Read: func(c *mapreduce.Chunk, yield func([]byte, int64) bool) error {
		data, err := io.ReadAll(io.LimitReader(c, c.End-c.Start))
		for i := range data {
			yield(data[i:i+1], c.Start+int64(i))
		}
		return err
	}}
	for name, c := range map[string]struct {
		job           mapreduce.Program
		content, want string
	}{
		"lines":      {quoting(mapreduce.Lines(), "%q"), "\ufeffa\r\nb\rc\n\nd", `"a" "b" "c" "" "d"`},
		"UTF-16":     {quoting(mapreduce.Lines(), "%q"), "\xff\xfea\x00\r\x00\n\x00\xe9\x00", `"a" "é"`},
		"delimited":  {quoting(mapreduce.Delimited("--"), "%q"), "a\nb--c--", `"a\nb" "c"`},
		"key-values": {quoting(mapreduce.KeyValues("::"), "%q"), "a::b::c\nd\n", `{"a" "b::c"} {"d" ""}`},
		"fixed":      {quoting(mapreduce.FixedLength(3), "%q"), "abc\n\nd", `"abc" "\n\nd"`},
		"own, whole": {quoting(wholeFile, "%q"), "a\nb\nc", `"a\nb\nc"`},
		"own, split": {quoting(eachByte, "%q"), "abcd", `"a" "b" "c" "d"`},
	} {
		t.Run(name, func(t *testing.T) {
			input := text(t, c.content)
			for size := range len(c.content) {
				r := mustRun(t, c.job, input, fmt.Sprintf("--split-size=%dB", size+1))
				equal(t, strings.ReplaceAll(r.output(), "\n", " "), c.want+" ")
			}
		})
	}
}

func TestNLinesGivesEachMapItsLines(t *testing.T) {
	r := mustRun(t, quoting(mapreduce.NLines(2), "%s"), text(t, "aaa\nbbb\ncc\ndd\ne\n"))
	equal(t, []string{r.file("part-00000"), r.file("part-00001"), r.file("part-00002")}, []string{"aaa\nbbb\n", "cc\ndd\n", "e\n"})
}

func TestSmallFilesShareAMap(t *testing.T) {
	r := mustRun(t, quoting(mapreduce.Lines(), "%s"), folder(t, "a", "1", "b", "2", "_hidden", "3"))
	equal(t, r.names(), []string{"_SUCCESS", "part-00000"})
	equal(t, r.output(), "1\n2\n")
}

func TestCompressedOutputReadsBack(t *testing.T) {
	input := text(t, strings.Repeat("b\na\n", 1000))
	for compression, suffix := range map[mapreduce.Compression]string{
		mapreduce.Gzip: ".gz", mapreduce.Bzip2: ".bz2", mapreduce.Deflate: ".deflate",
		mapreduce.Zstd: ".zst", mapreduce.Snappy: ".snappy", mapreduce.LZ4: ".lz4",
	} {
		packed := mustRun(t, mapreduce.Job[[]byte, nothing]{
			Map: keyOnly, Output: mapreduce.Output[[]byte, nothing]{Suffix: ".txt", Compression: compression},
		}, input)
		name := "part-00000.txt" + suffix
		equal(t, packed.names(), []string{"_SUCCESS", name})
		equal(t, mustRun(t, bundledJob("wordcount"), packed.dir, "--split-size=20B").output(), "a\t1000\nb\t1000\n")

		must(t, os.Truncate(filepath.Join(packed.dir, name), int64(len(packed.file(name))/2)))
		failure := attempt(t, bundledJob("wordcount"), packed.dir).Failure
		equal(t, failure.GetBlame(), mrpb.Blame_BLAME_JOB)
		contains(t, failure.GetMessage(), name, "truncated or corrupt")
	}
}

func TestLazyOutputLeavesOutEmptyParts(t *testing.T) {
	job := mapreduce.Job[[]byte, nothing]{Map: keyOnly, Reducers: 3, Partition: func([]byte, int) int { return 1 }}
	equal(t, mustRun(t, job, text(t, "a\n")).names(), []string{"_SUCCESS", "part-00000", "part-00001", "part-00002"})
	job.Output.Lazy = true
	equal(t, mustRun(t, job, text(t, "a\n")).names(), []string{"_SUCCESS", "part-00001"})
}

func sequenceOf[K, V mapreduce.Writable](t *testing.T, format mapreduce.SequenceFile[K, V], key K, value V) string {
	return mustRun(t, mapreduce.Job[K, V]{
		MapOnly: true, Output: mapreduce.Output[K, V]{Format: format},
		Source: mapreduce.MapFrom(mapreduce.Rows(2), func(_ *mapreduce.Task, rows iter.Seq[int64], emit func(K, V)) error {
			for range rows {
				emit(key, value)
			}
			return nil
		}),
	}, "").dir
}

func readsBack[K, V mapreduce.Writable](t *testing.T, key K, value V, classes ...string) {
	t.Helper()
	for _, format := range []mapreduce.SequenceFile[K, V]{
		{}, {Compression: mapreduce.Gzip}, {Compression: mapreduce.Snappy, PerRecord: true},
	} {
		dir := sequenceOf(t, format, key, value)
		stored, err := os.ReadFile(filepath.Join(dir, "part-00000"))
		must(t, err)
		contains(t, string(stored), classes...)
		equal(t, bytes.Contains(stored, []byte("Codec")), format.Compression != "")
		equal(t, mustRun(t, quoting(mapreduce.SequenceFiles[K, V](), "%v"), dir).output(),
			strings.Repeat(fmt.Sprintf("{%v %v}\n", key, value), 2))
	}
}

func TestSequenceFiles(t *testing.T) {
	readsBack(t, "key", int64(-1<<40), "io.Text", "LongWritable")
	readsBack(t, []byte{0, 255}, nothing{}, "BytesWritable", "NullWritable")
	readsBack(t, int32(-7), 1e-300, "IntWritable", "DoubleWritable")
	readsBack(t, true, float32(0.1), "BooleanWritable", "FloatWritable")

	dir := sequenceOf(t, mapreduce.SequenceFile[string, int32]{}, "key", 7)
	equal(t, mustRun(t, quoting(mapreduce.SequenceFiles[nothing, string](), "%q"), dir).output(), "{{} \"7\"}\n{{} \"7\"}\n")
	failure := attempt(t, quoting(mapreduce.SequenceFiles[int64, int64](), "%v"), dir).Failure
	equal(t, failure.GetBlame(), mrpb.Blame_BLAME_JOB)
	contains(t, failure.GetMessage(), "part-00000", "cannot read a org.apache.hadoop.io.Text as int64")
}
