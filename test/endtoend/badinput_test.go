package endtoend

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

type refusal struct {
	command string
	code    int
	says    []string
}

func says(texts ...string) []string { return texts }

func assertRefused(s *harness.Sandbox, refusals []refusal) {
	s.T.Helper()
	s.Write("in/text", "some words\n")
	s.Write("nested/deeper/text", "some words\n")
	s.Write("taken/precious", "keep me")
	for _, r := range refusals {
		result := s.Run(strings.Fields(r.command)...)
		assertEnd(s.T, result, r.code, r.says...)
		if result.Stdout != "" || strings.Contains(result.Stderr, "rpc error") || strings.Contains(result.Stderr, "Submitted") {
			s.T.Errorf("heddle %s: want a plain refusal before any work, got %v", r.command, result)
		}
	}
	assertAbsent(s, "out")
	if files := s.Files("taken"); len(files) != 1 || s.Read("taken/precious") != "keep me" {
		s.T.Errorf("the existing output was changed: %q", files)
	}
}

func TestJobsThatCannotRunAreRefused(t *testing.T) {
	t.Parallel()
	onBoth(t, harness.DevOptions{}, func(s *harness.Sandbox) {
		assertRefused(s, []refusal{
			{"mr wordcount in missing also-missing out", 1, says("/missing", "/also-missing")},
			{"mr wordcount in/*.csv out", 1, says("*.csv")},
			{"mr wordcount nested out", 1, says("deeper", "--recursive")},
			{"mr wordcount in taken", 1, says("taken already exists")},
			{"mr wordcount in in/text", 1, says("text already exists")},
			{"mr wordcount in out --node-memory=2GiB --memory=64GiB", 1, says("64GiB", "refused")},
			{"mr wordcount in out --node-cpus=2 --cpus=48", 1, says("48 CPUs")},
			{"mr wordcount in out --queue=nightly", 1, says("nightly", "default")},
		})
	})
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("client.yaml", "resourceManagers: [127.0.0.1:1]\ncertificate: user.pem\n")
	s.Write("service.yaml", "colour: blue\n")
	s.Write("occupied/client.yaml", "mine")
	assertRefused(s, []refusal{
		{"mr wordcount in out --reduces=2", 2, says("--reduces", "--help")},
		{"mr wordcount in", 2, says("IN... OUT")},
		{"mr wordcont in out", 2, says(`"wordcont"`, "wordcount")},
		{"mr wordcount in out --memory=512", 2, says("needs a unit")},
		{"mr wordcount in out --reducers=-1", 2, says("--reducers")},
		{"mr wordcount in out -D novalue", 2, says("key=value")},
		{"mr wordcount in out --detach", 2, says("needs a cluster")},
		{"mr wordcount in out --local --cluster=client.yaml", 2, says("give one")},
		{"mr wordcount ftp://host/in out", 2, says(`unknown scheme "ftp"`)},
		{"mr grep ( in out", 2, says("missing closing )")},
		{"mr wordcount in out --cluster=absent.yaml", 1, says("absent.yaml")},
		{"mr wordcount in out --cluster=client.yaml", 1, says(`line 2: unknown field "certificate"`)},
		{"mr wordcount in out --work-dir=in/text", 1, says("--work-dir")},
		{"resourcemanager --config=service.yaml", 1, says(`unknown field "colour"`)},
		{"nodemanager --config=service.yaml", 1, says(`unknown field "colour"`)},
		{"nodemanager", 2, says("--config")},
		{"app list", 1, says("HEDDLE_CLUSTER")},
		{"app status", 2, says("application ID")},
		{"dev --dir=d --rms=2", 2, says("1, 3 or 5")},
		{"dev --dir=occupied", 1, says("client.yaml is in the way")},
	})
	s.AssertNoScratch()
}
