package resourcemanager_test

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/resourcemanager"
)

func adaIsAdmin(config *resourcemanager.Config) { config.Admins = []string{"ada"} }

// newcomer makes a voter that waits to be added, and knows of no other.
func (c *cluster) newcomer() *voter {
	v := &voter{port: newPort(c.t), stop: func() {}, config: c.voters[0].config}
	name := fmt.Sprintf("rm-%d", len(c.voters)+1)
	v.config.Credentials, v.config.DataDir = c.pki.File(identity.Identity{Role: identity.ResourceManager, Name: name}), c.t.TempDir()
	v.config.Join, v.config.ResourceManagers = true, []resourcemanager.Member{{Name: name, Address: v.port.address()}}
	v.config.Logger = v.config.Logger.With("as", name)
	c.voters = append(c.voters, v)
	return v
}

func (c *cluster) name(v *voter) string { return fmt.Sprintf("rm-%d", slices.Index(c.voters, v)+1) }

func (c *cluster) add(v *voter) error {
	_, err := c.client.AddResourceManager(c.ctx, c.name(v), v.port.address())
	return err
}

func (c *cluster) remove(v *voter) error {
	_, err := c.client.RemoveResourceManager(c.ctx, c.name(v))
	return err
}

func (c *cluster) grow() *voter {
	c.t.Helper()
	v := c.newcomer()
	c.start(v)
	check(c.t, c.add(v))
	return v
}

func (c *cluster) wantMembers(want ...*voter) {
	c.t.Helper()
	got := c.status().GetResourceManagers()
	if !slices.EqualFunc(got, want, func(rm *heddlev1.ResourceManager, v *voter) bool {
		return rm.GetName() == c.name(v) && !rm.GetJoining()
	}) {
		c.t.Errorf("the members are %v", got)
	}
}

func wantErrorText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestEveryResourceManagerIsReplacedUnderAnApplication(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, adaIsAdmin, resourcemanager.SnapshotOften)
	founder, n := c.voters[0], c.addNode("node-1")
	id := c.submit(newSpec("steady"))
	m := n.nextMaster()
	held := m.obtain(1)
	c.eventually("the log has been cut", func() bool {
		held = append(held, m.obtain(1)...)
		m.Release(held[len(held)-1].GetContainer().GetId())
		return hasSnapshots(founder, 2)
	})
	oldFile := api.ClientConfig{ResourceManagers: c.addresses, Credentials: c.pki.File(identity.Identity{Role: identity.User, Name: "grace"})}
	useOldFile := func() {
		client, err := api.Dial(oldFile)
		check(t, err)
		defer client.Close()
		_, err = client.Application(c.ctx, id)
		check(t, err)
	}

	second, third, fourth := c.grow(), c.grow(), c.grow()
	m.obtain(1)
	useOldFile()
	check(t, c.remove(founder))
	c.crash(founder)
	c.wantMembers(second, third, fourth)
	useOldFile()

	// The new members have only their logs to tell them of each other.
	for _, v := range c.voters[1:] {
		c.crash(v)
	}
	c.start(third)
	c.start(fourth)
	m.obtain(1)
	check(t, c.remove(second))
	c.wantMembers(third, fourth)
	app, err := c.client.Application(c.ctx, id)
	check(t, err)
	if app.GetAttempt() != 1 || !n.isRunning(held[0].GetContainer().GetId()) {
		t.Errorf("after the changes: %v", app)
	}
	m.succeed()
}

func TestChangesThatWouldHarmTheClusterAreRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, adaIsAdmin)
	founders := slices.Clone(c.voters)
	c.awaitAllReachable()
	stranger := c.dial("grace", c.addresses...)
	_, addErr := stranger.AddResourceManager(c.ctx, "rm-9", "127.0.0.1:1")
	_, removeErr := stranger.RemoveResourceManager(c.ctx, "rm-1")
	_, upgradeErr := stranger.UpgradeCluster(c.ctx)
	for _, err := range []error{addErr, removeErr, upgradeErr, stranger.SaveSnapshot(c.ctx, new(bytes.Buffer))} {
		wantErrorText(t, err, "only an admin")
	}

	outsider := c.newcomer()
	wantErrorText(t, c.add(outsider), "must be running")
	outsider.config.Join = false
	c.start(outsider)
	wantErrorText(t, c.add(outsider), "belongs to a cluster founded by rm-4")
	for text, request := range map[string][2]string{
		"the ResourceManager there is rm-4": {"rm-5", outsider.port.address()},
		"rm-1 is a member":                  {"rm-1", outsider.port.address()},
		"rm-2 is a member":                  {"rm-5", c.addresses[1]},
		"must be a host and port":           {"rm-5", "alpha"},
	} {
		_, err := c.client.AddResourceManager(c.ctx, request[0], request[1])
		wantErrorText(t, err, text)
	}
	check(t, c.add(founders[0]))
	c.wantMembers(founders...)

	down, up := founders[0], founders[1]
	c.crash(down)
	c.eventually("the crash is noticed", func() bool { return !c.status().GetResourceManagers()[0].GetReachable() })
	wantErrorText(t, c.remove(up), "nothing is heard from rm-1")
	_, err := c.client.UpgradeCluster(c.ctx)
	wantErrorText(t, err, "rm-1 does not answer")
	for _, v := range []*voter{down, down, up} {
		check(t, c.remove(v))
	}
	wantErrorText(t, c.remove(founders[2]), "the last ResourceManager")
	c.wantMembers(founders[2])
}

func TestSurvivorRecoversFromALostQuorum(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, adaIsAdmin)
	n := c.addNode("node-1")
	id := c.submit(newSpec("steady"))
	n.nextMaster().obtain(1)
	survivor, lost := c.voters[0], slices.Clone(c.voters[1:])
	c.crash(lost[0])
	c.submit(newSpec("in the survivor's log, since it takes two"))
	c.start(lost[0])
	c.crash(survivor)
	forgotten := c.submit(newSpec("forgotten"))
	term := c.status().GetTerm()

	wantErrorText(t, resourcemanager.Recover(c.ctx, survivor.config), "rm-2 is running")
	c.crash(lost[0])
	c.crash(lost[1])
	empty := survivor.config
	empty.DataDir = t.TempDir()
	wantErrorText(t, resourcemanager.Recover(c.ctx, empty), "no data to recover from")
	check(t, resourcemanager.Recover(c.ctx, survivor.config))
	c.start(survivor)

	c.await(id, func(app *heddlev1.Application) bool {
		return app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_RUNNING && app.GetAttempt() > 11
	})
	if next := c.submit(newSpec("next")); next == forgotten || c.status().GetTerm() <= term {
		t.Errorf("%s or term %d was used before", next, c.status().GetTerm())
	}
	c.wantMembers(survivor, c.grow())

	// Together the two that were given up are a majority of the old cluster.
	stopped := make(chan error, len(lost))
	for _, v := range lost {
		config := v.config
		config.Listener = v.port.listen()
		background(t, func(ctx context.Context) { stopped <- resourcemanager.Run(ctx, config) })
	}
	for range lost {
		select {
		case err := <-stopped:
			wantErrorText(t, err, "recovered on rm-1")
		case <-c.ctx.Done():
			t.Fatal("a ResourceManager of the old cluster runs on")
		}
	}
	_, err := c.client.Application(c.ctx, forgotten)
	wantErrorText(t, err, "knows no application")

	// A start that forgets join leaves the emptied folder fit for one that has it.
	back := lost[0]
	back.config.DataDir = t.TempDir()
	c.wantRunToFail(back.config, "empty "+back.config.DataDir+" and set join: true")
	back.config.Join = true
	c.start(back)
	check(t, c.add(back))
}

func TestSnapshotIsRestoredAndNothingRunsTwice(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, adaIsAdmin)
	v, n := c.voters[0], c.addNode("node-1")
	done := c.submit(newSpec("done"))
	n.nextMaster().succeed()
	unfinished := c.submit(newSpec("unfinished"))
	n.nextMaster().obtain(1)
	_, err := c.client.UpdateNode(c.ctx, &heddlev1.UpdateNodeRequest{Name: "node-1", Labels: &heddlev1.NodeLabels{Names: []string{"gpu"}}})
	check(t, err)
	var saved bytes.Buffer
	check(t, c.client.SaveSnapshot(c.ctx, &saved))
	restore := func(content string) error {
		return resourcemanager.Restore(c.ctx, v.config, strings.NewReader(content))
	}
	used := []string{done, unfinished, c.submit(newSpec("since"))}

	v.stop()
	wantErrorText(t, restore(saved.String()), "never overwritten")
	for range 2 {
		v.config.DataDir = t.TempDir()
		for content, text := range map[string]string{
			"":                             "not a file that",
			strings.Repeat("x", 1<<16):     "not a file that",
			saved.String()[:saved.Len()-1]: "cut short",
			strings.Replace(saved.String(), "gpu", "cpu", 1):           "damaged",
			strings.Replace(saved.String(), "layout 1", "layout 2", 1): "a newer release",
		} {
			wantErrorText(t, restore(content), text)
		}
		check(t, restore(saved.String()))
		c.start(v)
		c.await(done, func(app *heddlev1.Application) bool {
			return app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED
		})
		c.await(unfinished, func(app *heddlev1.Application) bool {
			return app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_FAILED &&
				strings.Contains(app.GetDiagnostics(), "restored from a snapshot")
		})
		next := c.submit(newSpec("next"))
		if slices.Contains(used, next) {
			t.Errorf("%s was used before", next)
		}
		used = append(used, next)
		c.await(next, func(app *heddlev1.Application) bool { return app.GetAttempt() == 1 })
		if nodes, err := c.client.Nodes(c.ctx); err != nil || !slices.Equal(nodes[0].GetLabels(), []string{"gpu"}) {
			t.Errorf("the nodes are %v: %v", nodes, err)
		}
		v.stop()
	}
}

func TestResourceManagersThatDisagreeAreFound(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, adaIsAdmin)
	problemsOf := func(kind string) (problems []string) {
		check(t, c.client.Examine(c.ctx, func(part *heddlev1.Examination) {
			for _, finding := range part.GetFindings() {
				if finding.GetCheck() == kind && finding.GetProblem() != "" {
					problems = append(problems, finding.GetProblem())
				}
			}
		}))
		return problems
	}
	if problems := problemsOf("configuration"); len(problems) > 0 {
		t.Errorf("alone: %q", problems)
	}
	odd := c.newcomer()
	check(t, c.pki.AddKey())
	odd.config.Authority = filepath.Join(t.TempDir(), "authority.pem")
	keys, err := c.pki.PEM()
	check(t, err)
	writeFile(t, odd.config.Authority, string(keys))
	odd.config.Admins, odd.config.ProxyUsers = []string{"grace", "ada"}, map[string][]string{"airflow": {"*"}}
	c.start(odd)
	check(t, c.add(odd))
	problems := strings.Join(problemsOf("configuration"), "\n")
	foreign, err := identitytest.New(t).PEM()
	check(t, err)
	writeFile(t, odd.config.Authority, string(foreign))
	problems += strings.Join(problemsOf("certificates"), "\n")
	for _, want := range []string{"[ada grace]", "[airflow:[*]]", "key 2 is trusted too", "the authority of another cluster"} {
		if !strings.Contains(problems, want) {
			t.Errorf("%q is not among:\n%s", want, problems)
		}
	}
}

func TestAClusterWithNoNodeInServiceFailsItsExamination(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, adaIsAdmin)
	c.addNode("node-1")
	for _, drain := range []bool{true, false} {
		_, err := c.client.UpdateNode(c.ctx, &heddlev1.UpdateNodeRequest{Name: "node-1", Drain: &drain})
		check(t, err)
		failed := false
		check(t, c.client.Examine(c.ctx, func(part *heddlev1.Examination) {
			failed = failed || slices.ContainsFunc(part.GetFindings(), func(f *heddlev1.Finding) bool {
				return f.GetSeverity() == heddlev1.Severity_SEVERITY_FAILURE && strings.Contains(f.GetProblem(), "nothing can start")
			})
		}))
		if failed != drain {
			t.Errorf("drained: %t, but failed: %t", drain, failed)
		}
	}
}
