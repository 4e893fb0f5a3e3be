package resourcemanager_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager"
)

// A loss harms a dataDir, given a copy of it from earlier.
type loss struct {
	harm func(dir, earlier string) error
	// named is what a lone ResourceManager says of it.
	named string
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}

func logIn(dir string) string { return filepath.Join(dir, "raft.db") }

var losses = map[string]loss{
	"no folder": {func(dir, _ string) error { return os.RemoveAll(dir) }, "is missing or empty"},
	"no log":    {func(dir, _ string) error { return os.Remove(logIn(dir)) }, "raft.db is missing"},
	"empty log": {func(dir, _ string) error { return os.Truncate(logIn(dir), 0) }, "raft.db is empty"},
	"shortened log": {
		func(dir, _ string) error { return os.Truncate(logIn(dir), int64(2*os.Getpagesize())) }, "raft.db is damaged: it is cut short",
	},
	"older log":    {func(dir, earlier string) error { return copyFile(logIn(earlier), logIn(dir)) }, "raft.db is older"},
	"no snapshots": {func(dir, _ string) error { return os.RemoveAll(filepath.Join(dir, "snapshots")) }, "snapshots"},
}

// copyOf stops a voter for a moment, to copy its dataDir.
func (c *cluster) copyOf(v *voter) string {
	c.t.Helper()
	v.stop()
	dir := c.t.TempDir()
	check(c.t, os.CopyFS(dir, os.DirFS(v.config.DataDir)))
	c.start(v)
	return dir
}

func (c *cluster) awaitAllWell() {
	c.t.Helper()
	c.eventually("all vote and keep up", func() bool {
		members := c.status().GetResourceManagers()
		return !slices.ContainsFunc(members, func(rm *heddlev1.ResourceManager) bool {
			return !rm.GetReachable() || rm.GetJoining() || rm.GetProblem() != ""
		})
	})
}

// fill submits applications until each of the voters has a snapshot.
func (c *cluster) fill(voters ...*voter) (ids []string) {
	c.t.Helper()
	c.eventually("there are snapshots", func() bool {
		ids = append(ids, c.submit(newSpec("filler")))
		return !slices.ContainsFunc(voters, func(v *voter) bool { return !hasSnapshots(v, 2) })
	})
	return ids
}

func (c *cluster) wantNoLeader() {
	const saying = "has no data"
	c.t.Helper()
	c.eventually("one says "+saying, func() bool {
		severalElections, cancel := context.WithTimeout(c.ctx, 2*time.Second)
		defer cancel()
		status, err := c.client.Cluster(severalElections)
		if !errors.Is(err, api.ErrNoLeader) {
			c.t.Fatalf("there is a leader: %v, %v", status, err)
		}
		return strings.Contains(err.Error(), saying)
	})
}

func (c *cluster) wantApplications(ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		if _, err := c.client.Application(c.ctx, id); err != nil {
			c.t.Errorf("%s was acknowledged, and now: %v", id, err)
		}
	}
}

// awaitCopy waits until a voter has set its data aside, or had none, and has a vote again.
func (c *cluster) awaitCopy(v *voter) {
	c.t.Helper()
	c.eventually("it has copied the log", func() bool {
		data, _ := os.ReadFile(logIn(v.config.DataDir))
		return strings.Contains(string(data), "HeddleSnapshot") && hasSnapshots(v, 1)
	})
	c.awaitAllWell()
}

func TestVoterThatLostDataDoesNotHelpElectOneThatLags(t *testing.T) {
	t.Parallel()
	for name, loss := range losses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 3, resourcemanager.SnapshotOften)
			whole, harmed, behind := c.voters[0], c.voters[1], c.voters[2]
			c.awaitAllWell()
			earlier := c.copyOf(harmed)
			c.crash(behind)
			ids := c.fill(whole, harmed)
			c.crash(whole)
			c.crash(harmed)
			check(t, loss.harm(harmed.config.DataDir, earlier))
			if _, err := resourcemanager.CheckData(c.ctx, harmed.config); err == nil {
				t.Error("the check finds nothing wrong")
			}
			c.start(harmed)
			c.start(behind)
			c.wantNoLeader()

			c.start(whole)
			c.awaitCopy(harmed)
			c.crash(whole)
			c.wantApplications(ids...)
		})
	}
}

func TestLoneVoterThatLostDataRefusesToStart(t *testing.T) {
	t.Parallel()
	for name, loss := range losses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 1, resourcemanager.SnapshotOften)
			v := c.leader()
			earlier := c.copyOf(v)
			c.fill(v)
			v.stop()
			if hasData, err := resourcemanager.CheckData(c.ctx, v.config); !hasData || err != nil {
				t.Errorf("before the loss the check gives %t, %v", hasData, err)
			}
			check(t, loss.harm(v.config.DataDir, earlier))
			_, err := resourcemanager.CheckData(c.ctx, v.config)
			wantErrorText(t, err, loss.named)
			c.wantRunToFail(v.config, loss.named)
			c.wantRunToFail(v.config, "heddle resourcemanager restore")
			if _, err := os.Stat(v.config.DataDir); (err != nil) != (name == "no folder") {
				t.Errorf("after the refusal the folder gives %v", err)
			}
		})
	}
}

func TestEveryDiskIsLostInTurnWhileRunning(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, resourcemanager.SnapshotOften)
	ids := c.fill(c.voters...)
	for i, name := range []string{"no log", "empty log", "shortened log"} {
		v := c.voters[i]
		c.awaitAllWell()
		check(t, losses[name].harm(v.config.DataDir, ""))
		c.eventually("it has set its files aside", func() bool {
			aside, err := filepath.Glob(filepath.Join(v.config.DataDir, "lost-*", "label"))
			return err == nil && len(aside) == 1
		})
		ids = append(ids, c.submit(newSpec(name)))
		c.awaitCopy(v)
	}
	c.wantApplications(ids...)
}

func TestFolderFromABackupIsFoundOutByAPeer(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, resourcemanager.SnapshotOften)
	c.awaitAllWell()
	backups := map[*voter]string{}
	for _, v := range c.voters {
		backups[v] = c.copyOf(v)
	}
	c.awaitAllWell()
	c.fill(c.voters...)
	witness := c.leader()
	at := slices.Index(c.voters, witness)
	restored, other := c.voters[(at+1)%3], c.voters[(at+2)%3]
	c.crash(other)
	id := c.submit(newSpec("known to two"))
	c.crash(witness)
	c.crash(restored)

	// What the witness knows has outlasted its restart. The store is not there to tell.
	restored.config.DataDir, restored.config.Store = backups[restored], t.TempDir()
	c.start(witness)
	c.start(restored)
	c.wantNoLeader()
	c.start(other)
	c.awaitCopy(restored)
	c.crash(witness)
	c.wantApplications(id)
}

func TestFolderFromABackupIsFoundOutByTheStore(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	v := c.leader()
	kept := c.submit(newSpec("in the backup"))
	backup := c.copyOf(v)
	later, term := c.submit(newSpec("since")), c.status().GetTerm()
	c.eventually("the store has the term", func() bool {
		records, _ := filepath.Glob(filepath.Join(c.store, "members", "*-rm-1"))
		data, _ := os.ReadFile(strings.Join(records, ""))
		return strings.Contains(string(data), fmt.Sprintf(`"term":%d,`, term))
	})
	v.stop()
	v.config.DataDir = backup
	c.wantRunToFail(v.config, "is an old copy")
	check(t, resourcemanager.Recover(c.ctx, v.config))
	c.start(v)
	c.wantApplications(kept)
	if next := c.submit(newSpec("next")); next == later {
		t.Errorf("%s is given out twice", next)
	}
}

func TestVotersThatLostDataNeverFoundACluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.awaitAllWell()
	c.eventually("all are recorded", func() bool {
		records, _ := filepath.Glob(filepath.Join(c.store, "members", "*-rm-?"))
		return len(records) == 3
	})
	c.crash(c.voters[0])
	id := c.submit(newSpec("in the survivor's log, since it takes two"))
	survivor, kept := c.voters[2], c.voters[2].config.DataDir
	for _, v := range c.voters {
		c.crash(v)
	}
	for _, v := range c.voters {
		v.config.DataDir = t.TempDir()
		c.start(v)
	}
	c.wantNoLeader()

	// One of three cannot know that it has all that was acknowledged, so an admin must say so.
	c.crash(survivor)
	survivor.config.DataDir = kept
	c.start(survivor)
	c.wantNoLeader()
	for _, v := range c.voters {
		c.crash(v)
	}
	check(t, resourcemanager.Recover(c.ctx, survivor.config))
	c.start(survivor)
	c.wantApplications(id)
}

func TestLoneVoterThatOnceJoinedRefusesToStartEmpty(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, adaIsAdmin)
	founder, successor := c.voters[0], c.grow()
	check(t, c.remove(founder))
	c.crash(founder)
	c.eventually("it is recorded as alone", func() bool {
		records, _ := filepath.Glob(filepath.Join(c.store, "members", "*-rm-2"))
		data, _ := os.ReadFile(strings.Join(records, ""))
		return strings.Contains(string(data), `"alone":true`)
	})
	successor.stop()
	successor.config.DataDir = t.TempDir()
	c.wantRunToFail(successor.config, "heddle resourcemanager restore")
}

func TestStoreThatIsMovedAwayIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "store")
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.Store = store })
	c.status()
	if info, err := os.Stat(store); err != nil || info.Mode().Perm() != 0o770 {
		t.Fatalf("a new store is %v: %v", info, err)
	}
	check(t, os.Rename(store, store+".moved"))
	err := c.client.Upload(c.ctx, new(heddlev1.File), io.NewSectionReader(strings.NewReader("shipped"), 0, 7))
	wantErrorText(t, err, "the cluster store's folder is missing")
	var logsErr error
	for _, err := range c.client.Logs(c.ctx, c.submit(newSpec("logged")), 0) {
		logsErr = err
	}
	wantErrorText(t, logsErr, "the cluster store's folder is missing")
	if _, err := os.Stat(store); err == nil {
		t.Error("it was made again")
	}
	check(t, os.Mkdir(store, 0o700))
	c.eventually("the new store has the record too", func() bool {
		records, _ := filepath.Glob(filepath.Join(store, "members", "*-rm-1"))
		return len(records) == 1
	})
}
