package resourcemanager_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager"
)

func (c *cluster) awaitAllReachable() {
	c.t.Helper()
	c.eventually("every voter is reachable", func() bool {
		return !slices.ContainsFunc(c.status().GetResourceManagers(), func(rm *heddlev1.ResourceManager) bool { return !rm.GetReachable() })
	})
}

func TestLeaderCrashesCostNoContainer(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	n := c.addNode("node-1")
	id := c.submit(newSpec("steady"))
	m := n.nextMaster()
	held := m.obtain(1)
	for range 3 {
		old := c.leader()
		c.crash(old)
		held = append(held, m.obtain(1)...)
		c.start(old)
	}
	for _, grant := range held {
		c.eventually("the node has every container", func() bool { return n.isRunning(grant.GetContainer().GetId()) })
	}
	app, err := c.client.Application(c.ctx, id)
	check(t, err)
	if app.GetAttempt() != 1 || app.GetContainers() != 5 || len(m.ended) != 0 {
		t.Errorf("after the failovers: %v, with the exits %v", app, m.ended)
	}
}

func TestSubmissionsDuringACrashRunOnceEach(t *testing.T) {
	t.Parallel()
	const submitters, each = 4, 25
	c := startCluster(t, 3)
	old := c.leader()
	underWay := make(chan struct{}, submitters)
	var group errgroup.Group
	for s := range submitters {
		group.Go(func() error {
			for i := range each {
				if i == each/3 {
					underWay <- struct{}{}
				}
				if _, err := c.client.Submit(c.ctx, newSpec(fmt.Sprint(s, i))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	<-underWay
	c.crash(old)
	check(t, group.Wait())
	apps, err := c.client.Applications(c.ctx, true)
	check(t, err)
	names := map[string]bool{}
	for _, app := range apps {
		names[app.GetName()] = true
	}
	if len(apps) != submitters*each || len(names) != len(apps) {
		t.Errorf("%d submissions made %d applications of %d names", submitters*each, len(apps), len(names))
	}
}

func TestWorkOutlivesTheQuorumAndARestartOfAll(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	n := c.addNode("node-1")
	id := c.submit(newSpec("steady"))
	m := n.nextMaster()
	held := m.obtain(1)[0].GetContainer().GetId()
	last := c.leader()
	for _, v := range c.voters {
		if v != last {
			c.crash(v)
		}
	}
	brief, cancel := context.WithTimeout(c.ctx, time.Second)
	defer cancel()
	if _, err := c.client.Application(brief, id); !errors.Is(err, api.ErrNoLeader) {
		t.Errorf("a leader with no quorum answered a read: %v", err)
	}
	c.crash(last)
	for _, v := range c.voters {
		c.start(v)
	}
	m.obtain(1)
	if !n.isRunning(held) || len(m.ended) != 0 {
		t.Errorf("containers ended: %v", m.ended)
	}
	m.succeed()
}

func TestStoppingLeaderHandsOver(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	// The others would wait longer than the test does before they stood for election.
	c.voters[1].config.ElectionTimeout, c.voters[2].config.ElectionTimeout = 2*patience, 2*patience
	c.voters[0].config.ElectionTimeout = time.Second
	for _, v := range c.voters {
		c.start(v)
	}
	id := c.submit(newSpec("kept"))
	c.awaitAllReachable()
	c.voters[0].stop()
	if _, err := c.client.Application(c.ctx, id); err != nil {
		t.Fatal(err)
	}

	// The last to stop still takes the other for reachable, and must not wait an election timeout for it.
	successor := c.leader()
	for _, v := range c.voters[1:] {
		if v != successor {
			c.crash(v)
		}
	}
	successor.stop()
	if c.ctx.Err() != nil {
		t.Error("the last voter did not stop in time")
	}
}

func TestVoterThatFellBehindCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, resourcemanager.SnapshotOften)
	first, second, late := c.voters[0], c.voters[1], c.voters[2]
	c.awaitAllReachable()
	c.crash(late)
	var ids []string
	c.eventually("both have taken snapshots", func() bool {
		ids = append(ids, c.submit(newSpec("early")))
		return hasSnapshots(first, 2) && hasSnapshots(second, 2)
	})
	c.start(late)
	c.crash(second)
	ids = append(ids, c.submit(newSpec("late"))) // It needs the latecomer's copy.

	// Only the latecomer can now win, since the other's log is shorter.
	c.crash(first)
	c.crash(late)
	c.start(second)
	c.start(late)
	if c.leader() != late {
		t.Fatal("a voter with a short log leads")
	}
	if apps, err := c.client.Applications(c.ctx, false); err != nil || len(apps) != len(ids) {
		t.Errorf("it has %d applications of %d: %v", len(apps), len(ids), err)
	}
}

func hasSnapshots(v *voter, count int) bool {
	entries, _ := os.ReadDir(filepath.Join(v.config.DataDir, "snapshots"))
	return len(slices.DeleteFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) == ".tmp" })) >= count
}
