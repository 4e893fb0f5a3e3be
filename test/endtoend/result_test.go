package endtoend

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

type jobResult struct {
	ID, State, Output, Error string
	Counters                 map[string]map[string]int64
}

// resultOf runs a command whose stdout must be one result.
func resultOf(t *testing.T, s *harness.Sandbox, line string, code int, state string) (result jobResult) {
	t.Helper()
	run := s.Run(strings.Fields(line)...)
	err := json.Unmarshal([]byte(run.Stdout), &result)
	if err != nil || run.Code != code || result.State != state || (result.Error == "") != (code == 0) || result.Counters == nil {
		t.Errorf("%s: want %s and exit code %d, got %v and %s", line, state, code, err, run)
	}
	return result
}

func TestJSONResults(t *testing.T) {
	t.Parallel()
	s := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 1, Nodes: 1}).Sandbox
	s.Write("in", "a b\nb\n")
	s.Write("p.yaml", "output: piped\nstages: [{name: a, input: in}]\n")
	assertJob := func(result jobResult, output string) {
		t.Helper()
		var read int64
		for _, group := range result.Counters {
			read += group["Map input records"]
		}
		if result.ID == "" || !strings.HasSuffix(result.Output, s.Path(output)) || read != 2 {
			t.Errorf("%s: got %+v", output, result)
		}
	}
	assertJob(resultOf(t, s, "mr wordcount in counted --json", 0, "succeeded"), "counted")
	assertJob(resultOf(t, s, "mr streaming -input in -output streamed -mapper cat --json", 0, "succeeded"), "streamed")
	assertJob(resultOf(t, s, "mr pipeline p.yaml --json", 0, "succeeded"), "piped")
	detached := resultOf(t, s, "mr wordcount in later --json --detach", 0, "submitted")
	assertJob(resultOf(t, s, "app wait --json "+detached.ID, 0, "succeeded"), "later")
	resultOf(t, s, "run --json -- echo noise", 0, "succeeded")

	resultOf(t, s, "run --json -- false", 1, "failed")
	resultOf(t, s, "mr streaming -input in -output broken -mapper false --task-attempts=1 --json", 1, "failed")
	resultOf(t, s, "mr wordcount missing out --json", 1, "refused")
	resultOf(t, s, "mr streaming -input missing -output out --json", 5, "refused")
	resultOf(t, s, "mr pipeline missing.yaml --json", 2, "refused")
	resultOf(t, s, "run --json --file missing -- true", 1, "refused")
	resultOf(t, s, "app wait --json --submit-key none", 1, "refused")
}
