package streaming_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/streaming/pipe"
	"github.com/heddle/heddle/test/internal/harness"
)

func TestEachTaskStartsInACleanDirectory(t *testing.T) {
	s := sandbox(t, "a\nb\nc\n")
	s.Write("m.sh", `mkdir made "$TMPDIR/made" && ls -A && cut -f2 >"${mapreduce_task_output_dir#file:}/side-$mapreduce_task_partition"`)
	if result := stream(s,
		"-input in -inputformat NLineInputFormat -files m.sh -mapper m.sh -reducer NONE --node-cpus 1 --task-attempts 1"); result.Code != 0 {
		t.Fatal(result)
	}
	equal(t, s.Output("out"), strings.Repeat("m.sh\t\nmade\t\n", 3))
	equal(t, s.Read("out/side-0")+s.Read("out/side-1")+s.Read("out/side-2"), "b\nc\na\n")
}

func TestEnvironment(t *testing.T) {
	s := sandbox(t, "").WithEnv("SECRET=kept")
	s.Write("m.sh", `echo "$A|$B|$C|$my_key|${SECRET-}|${HOME:+h}${USER:+u}${LANG:+l}${TMPDIR:+t}|$mapred_task_id"`)
	output, _ := succeeds(s, oneMap+"-files m.sh -mapper m.sh -cmdenv 'A=two words' -D mapreduce.map.env=B=1,C=$B$B", "-D", "my.key=\xfe")
	if !regexp.MustCompile(`^two words\|1\|11\|.\|\|hult\|attempt_\d+_0001_m_000000_0\t\n$`).MatchString(output) ||
		!strings.Contains(output, "\xfe") {
		t.Errorf("got %q", output)
	}
}

func TestJobCannotChooseItsGPUs(t *testing.T) {
	s := sandbox(t, "")
	s.Write("m.sh", `echo "[${CUDA_VISIBLE_DEVICES-unset}]"`)
	output, _ := succeeds(s, oneMap+"-files m.sh -mapper m.sh "+
		"-cmdenv CUDA_VISIBLE_DEVICES=1 -D CUDA_VISIBLE_DEVICES=2 -D mapreduce.map.env=CUDA_VISIBLE_DEVICES=3")
	equal(t, output, "[]\t\n")
}

func TestTiedKeysKeepTheirOwn(t *testing.T) {
	s := sandbox(t, "a\t2\nb\t10\nc\t2\n")
	output, _ := succeeds(s,
		"-input in -mapper cat -reducer cat -D stream.num.map.output.key.fields=2 -D stream.num.reduce.output.key.fields=3 "+
			"-D mapred.output.key.comparator.class=KeyFieldBasedComparator -D "+
			"'mapred.text.key.comparator.options=-rn -k2,2' -D heddle.output.trailing.separator=false")
	equal(t, output, "b\t10\t\na\t2\t\nc\t2\t\n")
	output, _ = succeeds(s, "-input in -mapper 'cut -f1' -D heddle.output.trailing.separator=false")
	equal(t, output, "a\nb\nc\n")
}

func TestCombinerOutOfOrderIsSortedAgain(t *testing.T) {
	s := sandbox(t, "a\nb\nc\na\nb\nc\n")
	output, _ := succeeds(s, "-input in -D mapreduce.job.maps=2 -mapper cat -combiner 'sort -r' -reducer uniq")
	equal(t, output, "a\t\nb\t\nc\t\n")
}

func TestLongLines(t *testing.T) {
	s := sandbox(t, "short\n"+strings.Repeat("x", 8<<20)+"\nlast\n")
	mentions(t, fails(s, oneMap+"-mapper cat --memory 64MiB"), s.Path("in"), "offset 6")
	output, result := succeeds(s, oneMap+"-mapper cat -D mapreduce.input.linerecordreader.line.maxlength=100")
	equal(t, output, "short\t\nlast\t\n")
	mentions(t, result.Stderr, "100 bytes or more were skipped")
}

func TestDamagedFilesFailTheJobByName(t *testing.T) {
	var text strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&text, "%d\t%d\n", i, i*i)
	}
	const compress = "-D mapred.output.compress=true -D mapred.output.compression.codec="
	for name, c := range map[string]struct{ write, read string }{
		"part-00000.gz":     {write: compress + "GzipCodec"},
		"part-00000.bz2":    {write: compress + "BZip2Codec"},
		"part-00000.zst":    {write: compress + "ZStandardCodec"},
		"part-00000.snappy": {write: compress + "SnappyCodec"},
		"part-00000":        {"-outputformat SequenceFileOutputFormat", "-inputformat SequenceFileInputFormat"},
	} {
		t.Run(name, func(t *testing.T) {
			s := sandbox(t, text.String())
			if result := stream(s, oneMap+"-mapper cat "+c.write); result.Code != 0 {
				t.Fatal(result)
			}
			check(t, os.Rename(s.Path("out"), s.Path("made")))
			read := "-input made -mapper cat -reducer NONE " + c.read
			output, _ := succeeds(s, read)
			equal(t, output, text.String())

			whole := s.Read("made/" + name)
			mentions(t, fails(s, read, "-input", s.Write("cut/"+name, whole[:len(whole)-7])), s.Path("cut", name), "truncated or corrupt")
		})
	}
}

func TestSiteDefaultsAndDryRun(t *testing.T) {
	s := sandbox(t, "")
	s.Write("conf/mapred-site.xml", "<configuration><property><name>mapred.reduce.tasks</name><value>3</value></property>"+
		"<property><name>mapreduce.jobhistory.address</name><value>h:1</value></property></configuration>")
	s = s.WithEnv("HADOOP_CONF_DIR=" + s.Path("conf"))
	const line = "-input in -mapper cat -D mapreduce.map.java.opts=-Xmx1g "

	result := stream(s, line+"-partitioner com.example.Mine -D mapreduce.map.skip.maxrecords=1 --dry-run")
	mentions(t, result.Stdout, "mapreduce.map.java.opts", "mapreduce.jobhistory.address", "com.example.Mine", "mapreduce.map.skip.maxrecords")
	if accepted := stream(s, line+"--dry-run"); result.Code != 1 || accepted.Code != 0 || s.Exists("out") {
		t.Fatalf("%s\n%s", result, accepted)
	}
	mentions(t, fails(s, line+"-partitioner com.example.Mine"), "com.example.Mine")

	result = stream(s, line)
	mentionsOnce(t, result.Stderr, "mapreduce.map.java.opts")
	equal(t, strings.Join(s.Files("out"), " "), "_SUCCESS part-00000 part-00001 part-00002")
}

func TestExitCodes(t *testing.T) {
	s := sandbox(t, "")
	s.Write("taken/file", "")
	for line, want := range map[string]int{
		"-help":                                 0,
		"-input in":                             1,
		"-input in -output out --memory 3":      1,
		"-input in -output out --merge-width 1": 1,
		"-input in -output out -files nowhere":  1,
		"-input nowhere -output out":            5,
		"-input in -output taken":               5,
	} {
		if result := s.Run(append([]string{"mr", "streaming"}, pipe.Split(line)...)...); result.Code != want {
			t.Errorf("%s: want exit code %d, got %s", line, want, result)
		}
	}
}

func TestHadoopsClientOutput(t *testing.T) {
	s := asMapred(sandbox(t, "a\n"))
	s.Write("m.sh", "echo reporter:counter:Mine,seen,2 >&2; cat; [ -z \"$1\" ] || { echo went wrong >&2; exit 1; }\n")
	run := func(output, mapper string) harness.Result {
		return s.Run("streaming", "-jt", "local", "-files", "m.sh", "-input", "in", "-output", output, "-mapper", mapper)
	}
	expect := func(result harness.Result, code int, patterns ...string) {
		t.Helper()
		for _, pattern := range patterns {
			if result.Code != code || !regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} `+pattern).MatchString(result.Stderr) {
				t.Errorf("want exit code %d and %q, got %s", code, pattern, result)
			}
		}
	}
	expect(run("out", "m.sh"), 0,
		`INFO \S+: Submitted application application_\d+_\d{4}$`,
		`INFO mapreduce.Job: Running job: job_\d+_\d{4}$`,
		`INFO mapreduce.Job:  map 100% reduce 100%$`,
		`INFO mapreduce.Job: Counters: \d+\n(\t.*\n)*\tMine\n\t\tseen=4$`,
		`INFO streaming.StreamJob: Output directory: file:`+regexp.QuoteMeta(s.Path("out"))+`$`)
	expect(run("out", "m.sh"), 5, `ERROR streaming.StreamJob: Error Launching job : .*already exists.*\nStreaming Command Failed!$`)
	expect(run("other", "m.sh fail"), 1,
		`INFO mapreduce.Job: Task Id : attempt_\d+_\d{4}_m_00000[01]_3, Status : FAILED\n(.+\n)+went wrong$`,
		`ERROR streaming.StreamJob: Job not successful!\nStreaming Command Failed!$`)
}

func TestToleratedFailuresAndRunningLimit(t *testing.T) {
	s := sandbox(t, "a\nb\nbad\nd\n")
	// Two maps at once would find the lock taken.
	s.Write("m.sh", `mkdir "$1" || { touch "$1.clash"; exit 1; }; sleep 0.1; rmdir "$1"; cut -f2 | grep -v bad`)
	const line = "-input in -inputformat NLineInputFormat -files m.sh -reducer cat --node-cpus 4 --memory 64MiB " +
		"-D mapreduce.job.running.map.limit=1 -D mapred.map.max.attempts=1 -D mapred.max.map.failures.percent=25 -mapper"
	output, _ := succeeds(s, line, "m.sh "+s.Path("lock"))
	equal(t, output, "a\t\nb\t\nd\t\n")
	if s.Exists("lock.clash") {
		t.Error("two maps ran at once")
	}
}

func TestPropertiesShapeTheSubmission(t *testing.T) {
	c := sandbox(t, "x\n").StartDev(harness.DevOptions{})
	result := asMapred(c.Sandbox).MustRun(pipe.Split("streaming -D mapred.job.name=nightly -D mapred.job.priority=HIGH " +
		"-D mapreduce.map.memory.mb=200 -D mapreduce.reduce.memory.mb=300 -input in -output out -mapper cat -background")...)
	mentions(t, result.Stderr, "tasks of 300MiB", "Job is running in background.")
	id := regexp.MustCompile(`application_\d+_\d+`).FindString(result.Stderr)
	c.MustRun("app", "wait", id)
	if app := c.App(id); app.GetName() != "nightly" || app.GetPriority() != 1 {
		t.Errorf("got %v", app)
	}
	equal(t, c.Output("out"), "x\t\n")

	result = c.Run(pipe.Split("mr streaming -D mapred.job.queue.name=nowhere -input in -output other")...)
	if result.Code != 5 || !strings.Contains(result.Stderr, "nowhere") {
		t.Error(result)
	}
}

func TestOffsetsStayNumbersInASequenceFile(t *testing.T) {
	s := sandbox(t, "first one\nsecond\n")
	if result := stream(s, "-input in -outputformat SequenceFileOutputFormat"); result.Code != 0 {
		t.Fatal(result)
	}
	check(t, os.Rename(s.Path("out"), s.Path("made")))
	mentions(t, fails(s, "-input made -inputformat SequenceFileInputFormat"), "LongWritable", "SequenceFileAsTextInputFormat")
	output, _ := succeeds(s, "-input made -inputformat SequenceFileAsTextInputFormat")
	equal(t, output, "0\tfirst one\n10\tsecond\n")
}
