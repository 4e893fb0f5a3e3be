package streaming_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestFoldersBecomeMembers(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	const folders = "/id=ignored/at=15%3A04/shop=__HIVE_DEFAULT_PARTITION__"
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, avro.MustParse(`{"type": "record", "name": "R", "fields": [{"name": "id", "type": "string"}]}`))
	check(t, err)
	check(t, w.Encode(map[string]any{"id": "1"}))
	check(t, w.Close())
	s.Write("avro"+folders+"/part", file.String())
	s.Write("csv"+folders+"/part", "id\n1\n")
	s.Write("in", `{"id":"1"}`)
	s.MustRun("mr", "streaming", "-input", "in", "-output", "parquet"+folders, "-mapper", "cat", "-reducer", "NONE",
		"-outputformat", "parquet", "-D", "heddle.output.schema=id string")
	for _, format := range []string{"avro", "csv", "parquet"} {
		s.Write(format+"/id=ignored/at=16/part", "\x00 never \"read")
		got, _ := succeeds(s, "-reducer NONE --partition at=15:04 -input "+format+" -inputformat "+format)
		equal(t, got, `{"id":"1","at":"15:04","shop":null}`+"\n")
	}
	mentions(t, stream(s, "-input csv --partition hour=15").Stderr, `matches --partition "hour=15"`)
	mentions(t, stream(s, "-input csv --partition at=17").Stderr, `matches --partition "at=17"`)
}

func TestAPipelineChangesATable(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in/day=1/part", "one\n")
	s.Write("in/day=2/part", "two\n")
	s.Write("table/day=1/part-00000", "old one\n")
	s.Write("table/day=2/part-00000", "old two\n")
	s.Write("save.sh", `dir="${mapreduce_task_output_dir#file:}/day=$day"; mkdir "$dir" && cat >"$dir/rows.txt"`)
	s.Write("p.yaml", "output: table\nmode: replace-partitions\npartitions: day=${day}\nfiles: save.sh\n"+
		"stages: [{name: a, input: in, reducer: sh save.sh}]\n")
	rows := func() string { return strings.ReplaceAll(s.MustRun("fs", "cat", "table/day=*/*").Stdout, "\t", "") }
	s.MustRun("mr", "pipeline", "p.yaml", "-D", "day=2")
	equal(t, rows(), "old one\ntwo\n")
	s.MustRun("mr", "pipeline", "p.yaml", "-D", "day=2", "--append")
	equal(t, rows(), "old one\ntwo\ntwo\n")
	mentions(t, s.Run("mr", "streaming", "-input", "in", "-output", "table", "--replace-partitions").Stderr, "is in no key=value folder")
	s.Write("in/day=2/part", "")
	mentions(t, s.Run("mr", "pipeline", "p.yaml", "-D", "day=2").Stderr, "--allow-empty-input")
	equal(t, rows(), "old one\ntwo\ntwo\n")
	s.AssertNoScratch()
}

func TestAScriptThatWritesOnlyFoldersLeavesNoCompressedPart(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", "one\n")
	s.Write("save.sh", `dir="${mapreduce_task_output_dir#file:}/day=1"; mkdir "$dir" && cat >"$dir/rows-$mapreduce_task_partition"`)
	job := []string{
		"mr", "streaming", "-files", "save.sh", "-input", "in", "-output", "table", "-mapper", "sh save.sh", "-reducer", "NONE",
		"-D", "mapreduce.output.fileoutputformat.compress=true", "--replace-partitions",
	}
	dryRun := s.MustRun(append(job, "--dry-run", "--json")...)
	var result struct{ State string }
	check(t, json.Unmarshal([]byte(dryRun.Stdout), &result))
	equal(t, result.State, "checked")
	s.MustRun(job...)
	equal(t, s.MustRun("fs", "cat", "table/day=1/*").Stdout, "one\n")
}

func TestKeysNameFolders(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	const job = "-input in -mapper cat -reducer NONE -D mapreduce.job.maps=1 -outputformat nicknack.MultipleValueOutputFormat"
	s.Write("in", "day=1\ta\nday=2\tb\nday=1/\tc\n")
	s.Write("out/day=1/part-00000", "old\n")
	s.Write("out/day=3/part-00000", "kept\n")
	if result := stream(s, job, "--replace-partitions"); result.Code != 0 {
		t.Fatal(result)
	}
	equal(t, s.MustRun("fs", "cat", "out/day=*/part-*").Stdout, "a\nc\nb\nkept\n")
	check(t, os.RemoveAll(s.Path("out")))
	for _, key := range []string{"../escaped", s.Path("escaped"), "", strings.Repeat("k", 1025)} {
		s.Write("in", "fine\ta\n"+key+"\tb\n")
		mentions(t, fails(s, job), "cannot name a folder")
	}
	s.AssertNoScratch()
}

func TestInputsOfOneNameCannotShareAPart(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("a/log", strings.Repeat("one\n", 100))
	s.Write("b/log", "two\n")
	const job = "-input a,b -mapper cat -reducer NONE -outputformat MultipleTextOutputFormat -D mapred.outputformat.numOfTrailingLegs="
	mentions(t, fails(s, job+"1"), `"log"`)
	if result := stream(s, job+"2", "-D", "mapreduce.job.maps=9"); result.Code != 0 {
		t.Fatal(result)
	}
	equal(t, s.Read("out/a/log"), strings.Repeat("one\t\n", 100))
}
