//go:build integration

package jobs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// The files, the job's command lines and its results all come from the page.
func TestTheTutorial(t *testing.T) {
	t.Parallel()
	const example = "mapreduce/examples/revenue"
	read := func(names ...string) string {
		content, err := os.ReadFile(filepath.Join(harness.Root(t), filepath.Join(names...)))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	page, s := read("docs/tutorial.md"), harness.New(t)
	for _, file := range regexp.MustCompile("this as `(.*?)`.*\n\n```.*\n((?s).*?)```").FindAllStringSubmatch(page, -1) {
		s.Write(file[1], file[2])
		if strings.HasSuffix(file[1], ".go") && file[2] != read(example, file[1]) {
			t.Errorf("the page's %s differs from that in %s", file[1], example)
		}
	}
	commands := regexp.MustCompile(`(?m)^\./revenue (.*)`).FindAllStringSubmatch(page, -1)
	results := regexp.MustCompile("(?s)```text\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(commands) != 4 || len(results) != 2 || !s.Exists("main.go") || !s.Exists("main_test.go") {
		t.Fatalf("the page has the commands %q and the results %q", commands, results)
	}
	binary := harness.BuildOutside(t, example)
	step := func(s *harness.Sandbox, command, code, result int, said string) {
		t.Helper()
		args := strings.Fields(commands[command][1])
		ran := s.WithBinary(binary).Run(args...)
		if got := s.Parts(args[len(args)-1]); ran.Code != code || got != results[result][1] || !strings.Contains(ran.Stderr, said) {
			t.Fatalf("%q gave %q: %v", args, got, ran)
		}
	}
	step(s, 0, 0, 0, "embedded")
	step(s, 1, 1, 0, `late.csv, "Mill,Jug,twelve": column "Cents"`)
	step(s, 2, 0, 1, "2 of the 10 allowed")
	if listed := s.Read("totals/_rejected/stage0-task0.jsonl"); strings.Count(listed, "\n") != 2 || !strings.Contains(listed, "Pier") {
		t.Errorf("the bad records are listed as %s", listed)
	}
	cluster := s.StartDev(harness.DevOptions{})
	step(cluster.Sandbox, 3, 0, 0, "Running on the cluster")

	// Each of two maps stays within an allowance that together they pass.
	s.Write("later.csv", s.Read("late.csv"))
	ran := cluster.WithBinary(binary).Run("--side=shops=shops.csv", "--max-bad-records=3", "--split-size=64B", "late.csv", "later.csv", "none")
	if ran.Code != 1 || !strings.Contains(ran.Stderr, "4 bad records") || s.Exists("none") {
		t.Errorf("the allowance is not the whole job's: %v", ran)
	}
}
