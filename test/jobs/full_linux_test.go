package jobs

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestAFullOutputDiskFailsTheJobAtOnceByName(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]string{
		"a part": "mr sort in small/out",
		"a side file": `mr streaming -input in -output small/out -reducer NONE ` +
			`-mapper "sh -c 'cat >\${mapreduce_task_output_dir#file:}/side\$$'"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := harness.New(t)
			s.Write("in", strings.Repeat("a line of input\n", 20_000))
			script := `mkdir small; mount -t tmpfs -o size=64k small small; "$0" ` + job + ` || echo "exit $?"; ls -A small`
			result := s.WithBinary("unshare").MustRun("--map-root-user", "--mount", "sh", "-ec", script, s.Binary)
			named := strings.Contains(result.Stderr, "the output "+s.Path("small/out")+" has no room")
			if result.Stdout != "exit 1\n" || !named || strings.Contains(result.Stderr, " times") || strings.Contains(result.Stderr, "let down") {
				t.Errorf("got %v", result)
			}
		})
	}
}
