//go:build integration

package stores

import (
	"fmt"
	"testing"
)

// Either way the checkpoints must be gone, with every upload that they began.
func TestPipelinesLeaveNoCheckpointBehind(t *testing.T) {
	text, counts := numberedLines(10_000)
	onBoth(t, func(t *testing.T, r remote) {
		for _, reducer := range []string{"cat", "false"} {
			s, p := r.in(newSandbox(t)), r.place(t)
			result := s.Run("mr", "pipeline", "--task-attempts=1", s.Write("p.yaml", fmt.Sprintf(`
output: %s
stages:
  - {name: count, input: %q, mapper: "sed 's/$/\t1/'", reducers: 2, checkpoint: true}
  - {name: copy, from: count, reducer: %q}
`, p.Dir.Join("out"), p.Write("in", []byte(text)), reducer)))
			if succeeds := reducer == "cat"; succeeds != (result.Code == 0) {
				t.Fatal(result)
			} else if succeeds {
				wantOutput(p, counts)
			} else {
				p.WantFiles(map[string]string{"in": text})
			}
		}
	})
}
