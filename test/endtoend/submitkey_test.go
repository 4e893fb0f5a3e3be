package endtoend

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

var applicationID = regexp.MustCompile(`application_\d+_\d+`)

func TestASubmitKeyStandsForOneJob(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *harness.Sandbox{
		"embedded": func(t *testing.T) *harness.Sandbox { return harness.New(t) },
		"cluster":  func(t *testing.T) *harness.Sandbox { return harness.New(t).StartDev(harness.DevOptions{}).Sandbox },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			s.Write("in", "warp\n")
			s.Write("other", "weft\n")
			// Each way to submit gives a command, and then others that may not share its key.
			for _, way := range []struct {
				out      string
				commands []string
			}{
				{"go", []string{
					"mr grep warp in go", "mr grep weft in go", "mr grep warp other go", "mr grep warp in elsewhere",
				}},
				{"stream", []string{
					"mr streaming -input in -output stream -mapper cat", "mr streaming -input in -output stream -mapper rev",
				}},
				{"piped", []string{
					"mr pipeline " + s.Write("one.yaml", "output: piped\nstages: [{name: a, input: in, mapper: cat}]\n"),
					"mr pipeline " + s.Write("two.yaml", "output: piped\nstages: [{name: a, input: in, mapper: rev}]\n"),
				}},
			} {
				run := func(command string, flags ...string) harness.Result {
					return s.Run(slices.Concat(strings.Fields(command), flags, []string{"--submit-key=" + way.out})...)
				}
				first := run(way.commands[0])
				assertEnd(t, first, 0, "succeeded")
				id := applicationID.FindString(first.Stderr)
				assertEnd(t, run(way.commands[0], "-q", "--priority=3"), 0, "Attached to "+id)
				wantRefused := func(command, reason string) {
					t.Helper()
					got := run(command)
					if got.Code == 0 || !strings.Contains(got.Stderr, "belongs to "+id) || !strings.Contains(got.Stderr, reason) {
						t.Errorf("%s: %v", command, got)
					}
				}
				for _, other := range way.commands[1:] {
					wantRefused(other, "another command")
				}
				if err := os.RemoveAll(s.Path(way.out)); err != nil {
					t.Fatal(err)
				}
				wantRefused(way.commands[0], "does not exist")
			}

			s.Write("script", fmt.Sprintf("echo ran >>%q; echo result", s.Path("runs")))
			command := []string{"run", "-q", "--submit-key=command", "--file=script", "sh", "script"}
			first, retry := s.MustRun(command...), s.MustRun(command...)
			if first.Stdout != "result\n" || retry.Stdout != first.Stdout || s.Read("runs") != "ran\n" ||
				!strings.Contains(retry.Stderr, "Attached to") {
				t.Errorf("a command gives %v, and its retry %v", first, retry)
			}
			s.Write("script", "echo edited")
			assertEnd(t, s.Run(command...), 1, "other files")
		})
	}
}

func TestASubmitKeyOutlastsKeepEnded(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{RMSettings: "keepEnded: 1\nkeepHistoryFor: 5s"})
	c.Write("in", "warp\n")
	job, command := strings.Fields("mr wordcount --submit-key=job in out"), strings.Fields("run --submit-key=command echo result")
	id := applicationID.FindString(c.MustRun(job...).Stderr)
	c.MustRun(command...)
	c.MustRun("run", "true")
	c.Await("two applications to be forgotten", func() bool {
		return len(harness.JSON[[]listedApp](c.Sandbox, "app", "list", "--all")) == 1
	})

	assertEnd(t, c.Run(job...), 0, "Attached to "+id, id+" succeeded")
	assertEnd(t, c.Run("mr", "wordcount", "--submit-key=job", "in", "elsewhere"), 1, "belongs to "+id)
	// Its output cannot be printed again, and an empty one must not pass for it.
	if retry := c.Run(command...); retry.Code == 0 || !strings.Contains(retry.Stderr, "are gone") {
		t.Errorf("the command's retry gives %v", retry)
	}
}

func TestEmbeddedJobsWithOneKeyRunOnce(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	script := fmt.Sprintf("echo ran >>%q; until test -e %q; do sleep 0.1; done", s.Path("runs"), s.Path("gate"))
	command := []string{"run", "--submit-key=k", "sh", "-c", script}
	first := s.Start(command...)
	s.Await("the first to run", func() bool { return s.Exists("runs") })
	second := s.Start(command...)
	second.AwaitStderr("waiting for the embedded job")
	s.Write("gate", "")
	first.MustSucceed()
	assertEnd(t, second.Wait(), 0, "Attached to")
	if s.Read("runs") != "ran\n" {
		t.Errorf("the runs are %q", s.Read("runs"))
	}
}

func TestTooManyFilesAreRefusedBeforeAnyUpload(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	c.Write("in", "warp\n")
	var files []string
	for i := range 2000 {
		files = append(files, fmt.Sprintf("many/file-%04d", i))
		c.Write(files[i], fmt.Sprint(i))
	}
	job := func(files ...string) harness.Result {
		return c.Run("mr", "streaming", "-files", strings.Join(files, ","), "-input", "in", "-output", "out",
			"-mapper", "cat many/file-1999", "-reducer", "uniq", "-numReduceTasks", "1")
	}
	assertEnd(t, job(files...), 1, "Put them in a folder")
	if uploaded, _ := os.ReadDir(c.Path("dev/store/files")); len(uploaded) > 0 {
		t.Errorf("%d files were uploaded", len(uploaded))
	}
	assertEnd(t, job("many"), 0, "succeeded")
	if got := c.Output("out"); got != "1999\t\n" || !c.Exists("dev/store/files") {
		t.Errorf("with the folder, the output is %q", got)
	}
}
