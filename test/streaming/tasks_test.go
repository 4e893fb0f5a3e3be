package streaming_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// oneMap reads the file "in" with one map and no reducers.
const oneMap = "-input in -D mapreduce.job.maps=1 -reducer NONE "

func sandbox(t *testing.T, in string) *harness.Sandbox {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", in)
	return s
}

func TestExitAmidInputIsNoBrokenPipe(t *testing.T) {
	s := sandbox(t, strings.Repeat("a line of twenty-five ...\n", 2_000_000))
	s.Write("m.sh", "head -c 5000000 >/dev/null; echo boom >&2; exit 3\n")
	said := fails(s, oneMap+"-files m.sh -mapper m.sh")
	mentions(t, said, "status 3", s.Path("in"))
	mentionsOnce(t, said, "boom")
	if strings.Contains(strings.ToLower(said), "broken pipe") {
		t.Error(said)
	}
	output, _ := succeeds(s, oneMap+"-mapper 'head -c 6' --split-size 1GiB")
	equal(t, output, "a line\t\n")
}

func TestShippedScriptsRunWhateverTheirMode(t *testing.T) {
	s := sandbox(t, "x\n")
	check(t, os.Chmod(s.Write("m.sh", "#!/bin/sh\n./helper | lib/deep/helper\n"), 0o644))
	check(t, os.Chmod(s.Write("helper", "#!/bin/sh\ntr x y\n"), 0o755))
	s.Write("lib/deep/helper", "#!/bin/sh\nsed s/y/yz/\n")
	output, _ := succeeds(s, oneMap+"-files m.sh,helper,lib -mapper m.sh")
	equal(t, output, "yz\t\n")
}

func TestBadFirstLineIsExplained(t *testing.T) {
	s := sandbox(t, "x\n")
	s.Write("dos.sh", "#!/bin/sh\r\ncat\r\n")
	s.Write("lost.py", "#!/no/such/python\n")
	mentions(t, fails(s, oneMap+"-files dos.sh -mapper dos.sh"), "dos.sh ends in CRLF")
	mentions(t, fails(s, oneMap+"-files lost.py -mapper lost.py"), "lost.py names the interpreter /no/such/python")
}

func TestGrepWithNoMatch(t *testing.T) {
	s := sandbox(t, "x\n")
	mentions(t, fails(s, oneMap+"-mapper 'grep zzz'"), "stream.non.zero.exit.is.failure")
	output, _ := succeeds(s, oneMap+"-mapper 'grep zzz' -D stream.non.zero.exit.is.failure=false")
	equal(t, output, "")
}

func TestPipelineWithoutAShell(t *testing.T) {
	s := sandbox(t, "x\n")
	mentions(t, fails(s, oneMap+"-mapper 'cut -f1 | sort'"), "No shell is used", "bash -eo pipefail -c 'cut -f1 | sort'")
}

const shortTimeout = oneMap + "-D mapreduce.task.timeout=2000 -D mapreduce.map.maxattempts=1 "

func TestSilentMapperTimesOut(t *testing.T) {
	s := sandbox(t, "x\n")
	mentions(t, fails(s, shortTimeout+"-mapper 'sleep 600'"), "timed out", "mapreduce.task.timeout")
	s.AwaitNoProcesses()
}

func TestMapperThatReportsOutlivesTheTimeout(t *testing.T) {
	s := sandbox(t, "x\n")
	s.Write("m.sh", "for i in 1 2 3 4 5 6 7 8; do echo reporter:status:$i >&2; sleep 0.5; done; cat\n")
	output, _ := succeeds(s, shortTimeout+"-files m.sh -mapper m.sh")
	equal(t, output, "x\t\n")
}

func TestSharedErrorOfManyReducersIsToldOnce(t *testing.T) {
	s := sandbox(t, "x\n")
	s.Write("r.sh", "echo >>\"$1\"; echo no such table >&2; exit 1\n")
	said := fails(s, "-input in -files r.sh -mapper cat -numReduceTasks 500 --node-cpus 2 -reducer", "r.sh "+s.Path("runs"))
	mentionsOnce(t, said, "no such table")
	if runs := len(s.Read("runs")); runs > 20 {
		t.Errorf("the reducer ran %d times", runs)
	}
}

func TestSkewIsNamed(t *testing.T) {
	var in strings.Builder
	for i := range 500_000 {
		fmt.Fprintf(&in, "%sk%d\n", strings.Repeat("hot\n", 9), i)
	}
	s := sandbox(t, in.String())
	output, result := succeeds(s, "-input in -mapper cat -reducer 'uniq -cd' -numReduceTasks 4 --memory 64MiB")
	equal(t, strings.TrimSpace(output), "4500000 hot")
	if !regexp.MustCompile(`reduce \d.* 4500000 .*"hot"`).MatchString(result.Stderr) {
		t.Errorf("the heavy reducer and key are not named in:\n%s", result.Stderr)
	}
}

func TestChildOverTheMemoryLimit(t *testing.T) {
	s := sandbox(t, "x\n")
	// tail holds the one endless line.
	s.Write("m.sh", "{ head -c 400000000 /dev/zero; sleep 600; } | tail -n 1\n")
	said := fails(s, oneMap+"-files m.sh -mapper m.sh --memory 128MiB --task-attempts 1")
	if !regexp.MustCompile(`reached [\d.]+ ?MiB under a limit of 128 ?MiB; raise --memory`).MatchString(said) {
		t.Errorf("the peak, the limit and the flag are not in:\n%s", said)
	}
	s.AwaitNoProcesses()
}

func TestFloodOfStderrIsCapped(t *testing.T) {
	c := sandbox(t, "x\n").StartDev(harness.DevOptions{NodeSettings: "logLimit: 10MiB"})
	c.Write("m.sh", "yes 'a line of noise, and another one like it' | head -c 200000000 >&2; echo; echo the end >&2\n"+
		"touch \"$1/flooded\"; until [ -e \"$1/measured\" ]; do sleep 0.05; done\n")
	id := c.Detach("mr", "streaming", "-input", "in", "-output", "out", "-D", "mapreduce.job.maps=1", "-reducer", "NONE",
		"-files", "m.sh", "-mapper", "m.sh "+c.Dir)
	c.Await("the flood", func() bool { return c.Exists("flooded") })
	var logged int64
	_ = filepath.WalkDir(c.DevDir, func(name string, entry fs.DirEntry, _ error) error {
		if info, err := os.Lstat(name); err == nil && strings.Contains(entry.Name(), "stderr") {
			logged += info.Size()
		}
		return nil // files come and go
	})
	if logged < 1<<20 || logged > 21<<20 {
		t.Errorf("the logs take %d bytes", logged)
	}
	c.Write("measured", "")
	c.MustRun("app", "wait", id)
	logs := c.MustRun("app", "logs", id)
	if text := logs.Stdout + logs.Stderr; len(text) > 11<<20 || !strings.Contains(text, "the end\n") {
		t.Errorf("%d bytes of logs end in %q", len(text), text[max(0, len(text)-200):])
	}
}

func TestChildLeftBehindEndsWithTheTask(t *testing.T) {
	s := sandbox(t, "x\n")
	mentions(t, fails(s, oneMap+`--task-attempts=1 -mapper "sh -c 'sleep 600 & cat'"`), "left a process behind")
	s.AwaitNoProcesses()
	output, _ := succeeds(s, oneMap+`-mapper "sh -c 'sleep 600 >/dev/null & cat'"`)
	equal(t, output, "x\t\n")
	s.AwaitNoProcesses()
}
