//go:build integration

package endtoend

import (
	"syscall"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

func TestAnInterruptedClientDoesNotWaitOutAnOutageForTheCleanup(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{RMSettings: "nodeTimeout: 1h"})
	job := newProbe(c.Sandbox, "job", "hold")
	id := job.Detach(job.args("--submit-key=today")...)
	client := job.startHeld("--submit-key=today")
	client.AwaitStderr("map")
	c.Freeze("node-1") // The cleanup cannot start until the node has stopped the containers.
	client.Signal(syscall.SIGINT)
	c.AwaitApp(id, "the kill", (*heddlev1.Application).GetCleaningUp)
	client.AwaitStderr("before it can clean up")
	c.Kill("rm-1")
	assertEnd(t, client.Wait(), 1, "was killed", "has yet to remove its partial output")
}
