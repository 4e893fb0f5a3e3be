package endtoend

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// Every client, shim, ApplicationMaster and worker pays for all packages'
// initialisation. Its allocations stand for its time, and do not vary.
func TestNoPackageDoesMuchAtStartUp(t *testing.T) {
	t.Parallel()
	const mostBytes = 1 << 20
	packages := 0
	for line := range strings.Lines(harness.New(t).WithEnv("GODEBUG=inittrace=1").MustRun("version").Stderr) {
		var name string
		var at, took float64
		var bytes int
		if _, err := fmt.Sscanf(line, "init %s @%f ms, %f ms clock, %d bytes", &name, &at, &took, &bytes); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		packages++
		if bytes > mostBytes {
			t.Errorf("%s allocates %d bytes as it is initialised", name, bytes)
		}
	}
	if packages == 0 {
		t.Error("no package's initialisation was traced")
	}
}
