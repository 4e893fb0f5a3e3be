//go:build integration

package faults

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/testbed"
)

func startWithAdmin(t *testing.T) *testbed.Cluster {
	options := replicated
	options.Nodes, options.ResourceManager.Admins = 1, []string{"tester"}
	c := start(t, options)
	awaitReady(c)
	return c
}

func awaitReady(c *testbed.Cluster) {
	c.T.Helper()
	for _, rm := range c.ResourceManagers {
		c.Await(rm.Name+" to be ready", rm.Ready)
	}
}

func awaitPage(c *testbed.Cluster, h *testbed.Host, path string, wantStatus int, phrase string) {
	c.T.Helper()
	c.Await(path+" of "+h.Name+" to say "+phrase, func() bool {
		status, body := h.Get(path)
		return status == wantStatus && strings.Contains(body, phrase)
	})
}

func TestALostDiskErasesNoAcknowledgedWrite(t *testing.T) {
	c := startWithAdmin(t)
	whole, emptied, behind := c.ResourceManagers[0], c.ResourceManagers[1], c.ResourceManagers[2]
	c.Await("the store to record all", func() bool { return len(c.Glob(c.Store("members", "*-rm-?"))) == 3 })
	behind.Stop(syscall.SIGTERM)
	c.MustRun("revoke", "user", "mallory")
	id := submit(c, c.NewCaller(), testbed.Plain("acknowledged", 16*units.MiB, "sleep", "600"))
	whole.Crash()
	emptied.Crash()
	c.Must(os.RemoveAll(emptied.DataDir()))

	emptied.Start()
	behind.Start()
	awaitPage(c, emptied, "/healthz", http.StatusOK, "ok")
	awaitPage(c, behind, "/healthz", http.StatusOK, "ok")
	manyElections, cancel := context.WithTimeout(t.Context(), 6*time.Second)
	defer cancel()
	if status, err := c.Client.Cluster(manyElections); !errors.Is(err, api.ErrNoLeader) {
		t.Fatalf("%s leads without the acknowledged writes: %v", status.GetLeader(), err)
	}
	awaitPage(c, emptied, "/readyz", http.StatusServiceUnavailable, "has no data")

	// With no command, it gets the log and its vote back, and can then stand in for the other.
	whole.Start()
	awaitReady(c)
	c.Status()
	whole.Crash()
	assertSays(t, c.MustRun("revoke", "list").Stdout, "mallory")
	if next := submit(c, c.NewCaller(), testbed.Plain("next", 16*units.MiB, "true")); c.App(id).GetName() != "acknowledged" || next == id {
		t.Errorf("%s is %v, and the next id is %s", id, c.App(id), next)
	}
}

func TestAFullDiskShowsBeforeItCostsTheQuorum(t *testing.T) {
	c := startWithAdmin(t)
	c.MustRun("doctor")
	leading := leader(c)
	followers := testbed.Without(c.ResourceManagers, leading)
	full, other := followers[0], followers[1]
	mend := c.FillDisk(full.Disks[0], 0)
	awaitPage(c, full, "/readyz", http.StatusServiceUnavailable, "no space left")
	awaitPage(c, full, "/metrics", http.StatusOK, "heddle_resourcemanager_ready 0")
	c.Await("the status to name it", func() bool { return strings.Contains(c.MustRun("cluster", "status").Stdout, "no space left") })
	awaitPage(c, leader(c), "/metrics", http.StatusOK, `heddle_resourcemanager_raft_peer_impaired{peer="`+full.Name+`"} 1`)
	if doctor := c.Run("doctor"); doctor.Code != 1 || !strings.Contains(doctor.Stdout, "Stop no other ResourceManager") {
		t.Errorf("the doctor would let a rolling restart go on: %v", doctor)
	}

	// The admin goes on all the same. These take more room than the log has free within it.
	for range 5 {
		submit(c, c.NewCaller(), testbed.Plain("large", 16*units.MiB, "true", strings.Repeat("x", 100<<10)))
	}
	other.Stop(syscall.SIGTERM)
	awaitPage(c, leading, "/metrics", http.StatusOK, "heddle_resourcemanager_leader 0")
	c.Await("the leader to say that it is not ready", func() bool { return !leading.Ready() })
	c.Await("the status to say why", func() bool {
		result := c.Run("cluster", "status", "--patience=2s")
		return result.Code != 0 && strings.Contains(result.Stderr, "no space left")
	})

	// It neither panics at an election that it cannot store, nor needs a restart afterwards.
	leading.Crash()
	leading.Start()
	other.Start()
	c.Status()
	mend()
	awaitReady(c)
	c.Await("the doctor to pass", func() bool { return c.Run("doctor").Code == 0 })
}

func TestTheDoctorPassesANodeThatIsDrainedAndOff(t *testing.T) {
	options := impatient
	options.ResourceManager.Admins = []string{"tester"}
	c := start(t, options)
	c.MustRun("node", "drain", c.NodeHosts[0].Name, "--wait")
	c.NodeHosts[0].Crash()
	c.MustRun("doctor")
}
