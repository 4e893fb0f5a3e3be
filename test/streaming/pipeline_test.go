package streaming_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestPipelineForksJoinsAndSaves(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in/monday/orders", "2,30\n1,5\n2,12\n3,1\n")
	s.Write("users", "1\tann\n2\tbo\n4\tcy\n")
	s.Write("etl/join.awk", `BEGIN { FS = "\t" } $2 == "a" { name[$1] = $3 } $2 == "b" && $1 in name { print name[$1] FS $3 }`)
	// The stages are out of order on purpose.
	s.Write("etl/report.yaml", `
output: out-${day}
files: join.awk
env: {UNIT: cents}
stages:
  - name: named
    inputs:
      - {from: totals, mapper: "sed 's/\t/\tb\t/'"}
      - {input: users, mapper: "sed 's/\t/\ta\t/'"}
    reducer: |
      awk \
        -f join.awk
    reducers: 2
    partitioner: KeyFieldBasedPartitioner
    properties: {stream.num.map.output.key.fields: 2, mapreduce.partition.keypartitioner.options: "-k1,1"}
  - name: totals
    input: in/${day}
    mapper: sh -c 'echo seen > ${mapreduce_task_output_dir#file:}/note-$mapreduce_task_partition; sed "s/^/LongValueSum:/; s/,/\t/"'
    reducer: >
      aggregate
    properties: {mapreduce.job.maps: 1}
    checkpoint: true
    save: true
  - name: twice
    inputs: [{from: totals}, {from: totals, mapper: "sh -c 'sed s/$/$UNIT/'"}]
    reducer: |
      sh -c 'true
        sort'
`)
	mentions(t, s.MustRun("mr", "pipeline", "etl/report.yaml", "-D", "day=monday", "--dry-run").Stdout,
		"stage totals", "out-monday/totals, checkpoint")
	result := s.MustRun("mr", "pipeline", "etl/report.yaml", "-D", "day=monday")
	equal(t, strings.Join(slices.Sorted(strings.Lines(s.Parts("out-monday/named"))), ""), "ann\t5\nbo\t42\n")
	equal(t, s.Parts("out-monday/totals")+s.Read("out-monday/totals/note-0"), "1\t5\n2\t42\n3\t1\nseen\n")
	equal(t, s.Parts("out-monday/twice"), "1\t5\n1\t5cents\n2\t42\n2\t42cents\n3\t1\n3\t1cents\n")
	mentions(t, result.Stderr, "totals/reduce (checkpoint)", "totals/reduce, named/map")
	s.AssertNoScratch()
}

func TestThePipelineInTheManual(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	var file string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(
		s.Read(filepath.Join(harness.Root(t), "docs/pipelines.md")), -1) {
		file += block[1]
	}
	s.Write("logs/monday", "/b 200\n/a 200\n/b 404\n/c 200\n/b 200\n/c 200\n")
	s.Write("titles", "/b\tBooks and more\n/d\tDrafts\n")
	s.MustRun("mr", "pipeline", s.Write("report.yaml", file), "-D", "day=monday")
	equal(t, s.Parts("report-monday/top"), "/b\t3\n/c\t2\n/a\t1\n")
	equal(t, s.Parts("report-monday/total"), "all\t6\n")
	equal(t, s.Parts("report-monday/named"), "Books and more\t3\n")
}

// The lines outgrow a pipe, so the mapper that leaves early is noticed.
func TestPipelineGivesWhatItsJobsWouldInTurn(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	var lines strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&lines, "%040d\n", i*7919%30_000)
	}
	s.Write("in", lines.String())
	s.MustRun("mr", "streaming", "-input", "in", "-output", "first", "-mapper", "cat", "-reducer", "cat")
	want, _ := succeeds(s, "-input first -mapper 'cut -c38-' -reducer 'uniq -c'")
	s.Write("p.yaml", `
stages:
  - {name: first, input: in, reducer: cat}
  - {name: top, from: first, mapper: head -1, reducers: 0}
  - {name: through, from: first, reducer: NONE}
  - {name: second, from: through, mapper: cut -c38-, reducer: uniq -c}
`)
	s.MustRun("mr", "pipeline", "p.yaml", "--output", "both")
	equal(t, s.Parts("both/second"), want)
	equal(t, s.Parts("both/top"), fmt.Sprintf("%040d\t\n", 0))
}

func TestAFailedPipelineNamesTheStageAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", "line\n")
	s.Write("p.yaml", `
output: out
stages:
  - {name: good, input: in, save: true, checkpoint: true}
  - {name: bad, from: good, mapper: "sh -c 'echo broken >&2; exit 3'"}
`)
	result := s.Run("mr", "pipeline", "p.yaml", "--task-attempts=1")
	mentions(t, result.Stderr, "good/reduce 0 failed", "the bad stage's mapper", "broken")
	if result.Code != 1 || s.Exists("out") {
		t.Errorf("want exit code 1 and no output, got %s", result)
	}
}

func TestAStageGivenAsAPathIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	file := s.Write("p.yaml", "output: out\nstages: [{name: a, input: in}, {name: b, input: a}]\n")
	mentions(t, s.MustRun("mr", "pipeline", file, "--dry-run").Stdout, `stage b reads the path a, not the stage: write "from: a"`)
}

func TestMistakesInAPipelineFileAreRefusedAsBadUsage(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	for stages, want := range map[string]string{
		"[{name: a, from: c}, {name: b, from: a, input: in}, {name: c, from: b}]": "cycle: a reads c reads b reads a",
		"[{name: a, from: a}]":                            "cycle: a reads a",
		"[{name: a, input: in}, {name: b, from: [a, z]}]": `stage b reads from "z", but the stages are a, b`,
		"[{name: a, input: in}, {name: a, input: in}]":    `two stages are named "a"`,
		"[{name: a, input: in, reduce: cat}]":             `line 2: unknown field "reduce"`,
		"[{name: ../a, input: in}]":                       `name "../a" must be`,
		"[{input: in}]":                                   "stage number 1 has no name",
		"[~]":                                             "stage number 1 has no name",
		"[]":                                              "it has 0 stages",
		"{a: {input: in}}":                                "mapping was used where sequence is expected",
		"\n- name: a\n  input: in\n  mapper: grep 'issue #42'": `line 5: the command "grep 'issue" has an open quote`,
		"[{name: a}]":                                                               "stage a reads nothing",
		"[{name: a, inputs: [{mapper: cat}]}]":                                      "one of its inputs reads nothing",
		"[{name: a, input: ''}]":                                                    "a path is empty",
		"[{name: a, input: '${day}'}]":                                              "-D day=VALUE",
		"[{name: a, input: in, reducers: 2.5}]":                                     `its reducers must be a whole number, not "2.5"`,
		`[{name: a, input: in, mapper: "cat\nsort"}]`:                               "line 2: the command has a line break",
		"[{name: a, input: in, env: {A=B: c}}]":                                     `"A=B"`,
		"[{name: a, input: in, inputformat: Mine}]":                                 `stage a: the input format "Mine"`,
		"[{name: a, input: in, reducers: 2, partitioner: TotalOrderPartitioner}]":   "only for a job on its own",
		"[{name: a, input: in, properties: {mapreduce.map.memory.mb: 512}}]":        "holds for all stages",
		"[{name: a, input: in}, {name: b, from: a, inputformat: NLineInputFormat}]": "an inputformat is for files",
	} {
		result := s.Run("mr", "pipeline", s.Write("p.yaml", "output: out\nstages: "+stages+"\n"))
		mentions(t, result.Stderr, "p.yaml", want)
		if result.Code != 2 {
			t.Errorf("%s: %s", stages, result)
		}
	}
}

func TestPropertiesAreExpandedInEnvAndNotInCommands(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", "x\n")
	s.MustRun("mr", "pipeline", "-D", "day=mon", "-D", "mapreduce.job.maps=1", s.Write("p.yaml", `
output: out
env: {DAY: "on ${day}", OTHER: "${undefined}"}
stages:
  - name: a
    input: in
    mapper: sh -c 'echo $DAY $OTHER $VERSION $0' ${day}
    env: {VERSION: 1.10}
    reducers: 0
`))
	equal(t, s.Parts("out"), "on mon ${undefined} 1.10 ${day}\t\n")
}
