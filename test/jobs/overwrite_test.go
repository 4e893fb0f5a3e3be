package jobs

import (
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestOverwrite(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", "new\n")
	s.Write("out/part-00007", "old\n")
	s.Write("out/_SUCCESS", "")
	s.Write("photos/cat", "")
	for link, target := range map[string]string{"alias": "out", "out/.way-out.crc": "../in"} {
		if err := os.Symlink(target, s.Path(link)); err != nil {
			t.Fatal(err)
		}
	}
	for paths, want := range map[string]string{
		"in photos":            "has no _SUCCESS",
		"in photos/cat":        "it is a file",
		"out out":              "it holds the input",
		"out/part-* alias":     "it holds the input",
		"alias/part-00007 out": "it holds the input",
		"out/.way-out.crc out": "it holds the input",
	} {
		if result := s.Run(strings.Fields("mr sort --overwrite " + paths)...); result.Code != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want %q, got %v", paths, want, result)
		}
	}
	if result := s.Run(strings.Fields("mr streaming --overwrite -files out/part-00007 -input in -output out")...); !strings.Contains(
		result.Stderr, "it holds the input") {
		t.Errorf("a shipped file was not spared: %v", result)
	}
	s.Write("kept/p.yaml", "output: kept\nstages: [{name: a, input: in}]\n")
	s.Write("kept/_SUCCESS", "")
	if result := s.Run("mr", "pipeline", "--overwrite", "kept/p.yaml"); !strings.Contains(result.Stderr, "it holds the input") {
		t.Errorf("the pipeline's file was not spared: %v", result)
	}
	s.Write("broken.gz", "not gzip")
	if result := s.Run("mr", "sort", "--overwrite", "broken.gz", "out"); result.Code != 1 || s.Output("out") != "old\n" {
		t.Errorf("a job that failed left %q: %v", s.Files("out"), result)
	}
	s.MustRun("mr", "sort", "--overwrite", "in", "out")
	if got := s.Output("out"); got != "new\n" || s.Read("in") != "new\n" {
		t.Errorf("the output is %q", got)
	}
	s.AssertNoScratch()
}

func TestOverwriteWithNoInputMustBeAskedFor(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", "good\n")
	s.Write("no-files/_SUCCESS", "")
	s.Write("no-bytes/part-00000", "")
	s.MustRun("mr", "sort", "in", "out")
	for _, input := range []string{"no-files", "no-bytes"} {
		result := s.Run("mr", "sort", "--overwrite", input, "out")
		if result.Code != 1 || !strings.Contains(result.Stderr, "--allow-empty-input") || s.Output("out") != "good\n" {
			t.Errorf("%s: the output is %q after %v", input, s.Output("out"), result)
		}
	}
	s.MustRun("mr", "sort", "--overwrite", "--allow-empty-input", "no-files", "out")
	if got := s.Output("out"); got != "" {
		t.Errorf("the output is %q", got)
	}
	s.MustRun("mr", "sort", "--overwrite", "no-files", "out") // There is nothing left to lose.
}

func TestAnOutputsMarkersAddNoBytesAndSurviveACopy(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", "line\n")
	s.MustRun("mr", "sort", "in", "out")
	if got := s.MustRun("fs", "cat", "out/*").Stdout; got != "line\n" {
		t.Errorf("all of the output is %q", got)
	}
	s.MustRun("fs", "put", "out", "copy")
	s.Write("copy/part-00001", "another job's\n")
	if result := s.Run("mr", "sort", "--overwrite", "in", "copy"); !strings.Contains(result.Stderr, `did not write "part-00001"`) {
		t.Errorf("a part that was added was not spared: %v", result)
	}
	s.MustRun("fs", "rm", "copy/part-00001")
	s.MustRun("mr", "sort", "--overwrite", "in", "copy")
}
