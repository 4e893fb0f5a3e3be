//go:build integration

package frameworks

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// inMaster runs a small job's tasks in its ApplicationMaster's JVM.
const inMaster = "-Dmapreduce.job.ubertask.enable=true"

// recordCounter matches the counters that do not depend on the sizes of buffers.
var recordCounter = regexp.MustCompile(`(?m)^\t\t((?:Map|Combine|Reduce) (?:input|output) (?:records|groups)|Files Copied)=(\d+)$`)

func recordCounters(result harness.Result) map[string]string {
	counters := map[string]string{}
	for _, match := range recordCounter.FindAllStringSubmatch(result.Stdout+result.Stderr, -1) {
		counters[match[1]] = match[2]
	}
	return counters
}

// A reference is a real YARN that runs the same jobs on a local copy of the input.
type reference struct {
	yarn  *peers.YARN
	files storagetest.Place
}

func (s *site) startReference() *reference {
	yarn := must(peers.StartYARN(s.t.Context(), s.user.Path("real-yarn"), 2, 3*peers.TaskMebibytes))(s.t)
	s.t.Cleanup(yarn.Close)
	r := &reference{yarn, storagetest.NewPlace(s.t, storage.Local{}, must(storage.Parse(s.control))(s.t))}
	for name, content := range must(text())(s.t) {
		r.files.Write("in/"+name, []byte(content))
	}
	return r
}

// compare runs "hadoop jar", in whose arguments "@" stands for the test's folder. If there
// is a reference, it must give the same record counters, and the same files in the folder out.
func (s *site) compare(r *reference, out string, args ...string) harness.Result {
	s.t.Helper()
	within := func(dir string) []string {
		args := slices.Clone(args)
		for i, arg := range args {
			args[i] = strings.Replace(arg, "@/", dir+"/", 1)
		}
		return args
	}
	result, _ := s.succeed(s.command("hadoop", append([]string{"jar"}, within(s.path(""))...)...))
	if r == nil {
		return result
	}
	line := r.yarn.Command(s.t.Context(), append([]string{"org.apache.hadoop.util.RunJar"}, within(r.files.Dir.String())...)...).Args
	onYARN := harness.New(s.t).WithBinary(line[0]).MustRun(line[1:]...)
	if got, want := recordCounters(result), recordCounters(onYARN); len(want) < 2 || !maps.Equal(got, want) {
		s.t.Errorf("the counters are %v, and on YARN %v", got, want)
	}
	if result.Stdout = withoutTimes(result.Stdout); result.Stdout != withoutTimes(onYARN.Stdout) {
		s.t.Errorf("the client printed %q, and on YARN %q", result.Stdout, onYARN.Stdout)
	}
	if out != "" {
		want := readFiles(storagetest.Place{T: s.t, Store: r.files.Store, Dir: r.files.Dir.Join(out)})
		if got := s.read(out); len(want) == 0 || !maps.Equal(got, want) {
			s.t.Errorf("the files in %s are %.60q, and on YARN %.60q", out, got, want)
		}
	}
	return result
}

func withoutTimes(stdout string) string {
	return regexp.MustCompile(`(?m)^(Job Finished in|Spent|Making \d+ from|Computing) .*\n`).ReplaceAllString(stdout, "")
}

func testMapReduce(s *site) {
	var r *reference
	if *all {
		r = s.startReference()
	}
	s.runParallel("wordcount", func(s *site) { testWordCount(s, r) })
	if *all {
		s.runParallel("terasort", func(s *site) { testTeraSort(s, r) })
		s.runParallel("pi", func(s *site) { testPi(s, r) })
		s.runParallel("old API", func(s *site) { testOldAPI(s, r) })
		s.runParallel("DistCp", func(s *site) { testDistCp(s, r) })
	}
}

func (s *site) examples() string { return s.hadoop.Jar("mapreduce-examples") }

func testWordCount(s *site, r *reference) {
	s.writeText()
	result := s.compare(r, "counts", s.examples(), "wordcount", "-Dmapreduce.job.reduces=2", "@/in", "@/counts")
	s.wantCounts()
	if got, want := recordCounters(result)["Reduce output records"], fmt.Sprint(len(s.wordCounts())); got != want {
		s.t.Errorf("the client counts %q records of output, want %s", got, want)
	}
	part := must(s.files.Store.Stat(s.t.Context(), s.files.Dir.Join("counts", "part-r-00001")))(s.t)
	if part.Owner != "" && part.Owner != s.fs.user {
		s.t.Errorf("the output belongs to %s", part.Owner)
	}
	id := idOf(s.clients[0])
	if app := s.cluster.App(id); !strings.EqualFold(app.GetFramework(), "mapreduce") || app.GetName() != "word count" {
		s.t.Errorf("the application is listed as %v", app)
	}
	s.wantText("the application's log", s.logs(id), "syslog", "Created MRAppMaster", "Starting flush of map output")
}

func testTeraSort(s *site, r *reference) {
	s.compare(r, "rows", s.examples(), "teragen", inMaster, "-Dmapreduce.job.maps=2", "20000", "@/rows")
	// Where the default file system is local, as the reference's is, tasks look for the partitions in the job's working folder.
	s.compare(r, "sorted", s.examples(), "terasort", "-Dmapreduce.job.reduces=2", "-Dmapreduce.job.working.dir=@/sorted",
		"@/rows", "@/sorted")
	s.compare(r, "report", s.examples(), "teravalidate", inMaster, "@/sorted", "@/report")
	if report := s.read("report")["part-r-00000"]; !regexp.MustCompile(`^checksum\t[0-9a-f]+\n$`).MatchString(report) {
		s.t.Errorf("teravalidate reports %q", report)
	}
}

func testPi(s *site, r *reference) {
	s.wantText("the output", s.compare(r, "", s.examples(), "pi", inMaster, "2", "1000").Stdout, "Estimated value of Pi is 3.14")
}

func testOldAPI(s *site, r *reference) {
	s.writeText()
	jar := must(peers.BuildJar(s.t.Context(), "testdata/LongestFirst.java", s.hadoop.ClassPath()))(s.t)
	s.compare(r, "longest", jar, "LongestFirst", "-files", s.writeStopWords(), "@/in", "@/longest")
	counts := s.wordCounts(stopWords...)
	var want strings.Builder
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, word := range slices.SortedFunc(maps.Keys(counts), longestFirst) {
		fmt.Fprintf(&want, "%s\t%d\n", word, counts[word])
	}
	if got := s.read("longest")["part-00000"]; got != want.String() {
		s.t.Errorf("the output starts %.200q, want %.200q", got, want.String())
	}
}

func testDistCp(s *site, r *reference) {
	s.writeText()
	s.compare(r, "copy", s.hadoop.Jar("distcp"), "-m", "1", "@/in", "@/copy")
	if got := s.read("copy"); !maps.Equal(got, must(text())(s.t)) {
		s.t.Errorf("the copy is %.60q", got)
	}
}

func TestMapReduceOnLocalDisk(t *testing.T) {
	onlyWithAll(t)
	s := newSite(t)
	s.start(s.localDisk())
	s.run("wordcount", func(s *site) { testWordCount(s, nil) })
}

// startSteered starts a word count that signals "held" in its second map, and waits there for "released".
func (s *site) startSteered(options ...string) *harness.Command {
	s.t.Helper()
	s.writeText()
	jar := must(peers.BuildJar(s.t.Context(), "testdata/Steered.java", s.hadoop.ClassPath()))(s.t)
	return s.command("hadoop", slices.Concat([]string{"jar", jar, "Steered", "-Dcontrol=" + s.control}, options,
		[]string{s.path("in"), s.path("counts")})...)
}
