//go:build integration && linux

package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

var (
	users = []string{"ada", "grace"}
	nodes = []string{"delta", "epsilon"}
)

func TestTheManualIsFollowedOnFiveHosts(t *testing.T) {
	r := newReader(newSite(t, "alpha", "beta", "gamma", "delta", "epsilon"))
	r.deploy()

	stop := r.startLoad()
	before := r.servicePids()
	r.follow("root", "runbook", "Upgrade or restart")
	if after := r.servicePids(); len(after) != 5 || slices.ContainsFunc(after, func(pid string) bool { return slices.Contains(before, pid) }) {
		t.Errorf("the services were %v, and are %v", before, after)
	}
	r.follow("root", "runbook", "Replace a ResourceManager")
	r.wantMembers("rm-1", "rm-2", "rm-4")
	stop()

	r.follow("root", "runbook", "Save a snapshot")
	saved := len(r.applications())
	r.run("beta", "systemctl stop heddle-resourcemanager")
	r.run("epsilon", "systemctl stop heddle-resourcemanager")
	for _, heading := range []string{"Recover from a lost quorum", "Restore a snapshot"} {
		r.follow("root", "runbook", heading)
		r.wantMembers("rm-1")
		if known := len(r.applications()); known != saved {
			t.Errorf("after %q the cluster knows %d applications, not %d", heading, known, saved)
		}
		wantText(t, r.run("grace@alpha", whoRuns("$(date +%s%N)", "true")), "grace")
	}
}

func (r reader) deploy() {
	r.upload(released(r.t, packageName), "alpha")
	for _, heading := range []string{
		"1. Install the package", "2. Give the services the store", "3. Write the cluster's files", "4. Start the services", "5. Add nodes",
	} {
		r.follow("root", "deployment", heading)
	}
	r.ssh.Await("the nodes to join", func() bool { return len(ask[[]struct{}](r.site, "node list")) == len(nodes) })
	checked := r.follow("root", "deployment", "6. Check the cluster")
	wantText(r.t, checked, "node delta, node epsilon, resourcemanager rm-1, resourcemanager rm-2, resourcemanager rm-3", "it has no cgroup")
	if strings.Count(checked, "warning") != 1 {
		r.t.Errorf("want no warning but of cgroups:\n%s", checked)
	}
	if complaints := r.run("delta",
		"systemd-analyze verify --man=no /usr/lib/systemd/system/heddle-*.service 2>&1"); strings.Contains(complaints, "heddle") {
		r.t.Errorf("systemd finds fault with the units:\n%s", complaints)
	}
	wantText(r.t, r.run("delta", "cat /usr/share/bash-completion/completions/heddle; heddle __complete cluster sn"),
		"__start_heddle", "snapshot")

	r.follow("root", "deployment", "7. Let users in")
	for _, user := range users {
		r.run("alpha", fmt.Sprintf(`install -D -o %[1]s -m 600 -t ~%[1]s/.config/heddle for-%[1]s/*
			. ./environment; install -d -o %[1]s ~%[1]s/.aws
			printf '[default]\nendpoint_url=%%s\nregion=%%s\n' $AWS_ENDPOINT_URL_S3 $AWS_REGION >~%[1]s/.aws/config
			printf '[default]\naws_access_key_id=%%s\naws_secret_access_key=%%s\n' `+
			`$AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY >~%[1]s/.aws/credentials`, user))
	}
	r.follow("ada", "deployment", "7. Let users in")
	wantText(r.t, r.run("ada@alpha", "heddle fs cat 's3://data/ada/words/part-*'"), "\nDeployment\t1\n")
	r.run("ada@alpha", "for part in 1 2; do echo line | heddle fs put - s3://data/in/$part; done")
}

// whoRuns is a script that runs a job of two maps, and prints the account of each.
func whoRuns(name, first string) string {
	return fmt.Sprintf(`out=s3://data/$USER/%s
		heddle mr streaming --memory=128MiB --cpus=0.1 --speculate=false -input `+
		`s3://data/in -output $out -mapper "sh -c '%s; id -un'" -reducer cat
		heddle fs cat "$out/part-*"
	`, name, first)
}

// startLoad has each user run one job whose maps last until stop, and short ones
// end to end. stop checks them all.
func (r reader) startLoad() (stop func()) {
	clients := map[*harness.Command]string{}
	for _, user := range users {
		clients[r.ssh.Start(user+"@alpha", whoRuns("long", "touch /tmp/began-\\$\\$; until [ -e /tmp/stop ]; do sleep 0.5; done"))] = user
	}
	r.ssh.Await("the long maps to run, on both nodes", func() bool {
		delta, epsilon := len(r.ssh.Files(r.path("delta", "/tmp"))), len(r.ssh.Files(r.path("epsilon", "/tmp")))
		return delta > 0 && epsilon > 0 && delta+epsilon == 2*len(users)
	})
	for _, user := range users {
		clients[r.ssh.Start(user+"@alpha", "until [ -e /tmp/stop ]; do "+whoRuns("$(date +%s%N)", "sleep 1")+"done")] = user
	}
	return func() {
		for _, host := range append([]string{"alpha"}, nodes...) {
			r.run(host, "touch /tmp/stop")
		}
		for client, user := range clients {
			if accounts := strings.Fields(client.MustSucceed().Stdout); len(accounts) < 2 ||
				!slices.Equal(slices.Compact(accounts), []string{user}) {
				r.t.Errorf("the maps of %s ran as %q", user, accounts)
			}
		}
		apps := r.applications()
		r.t.Logf("%d jobs ran", len(apps))
		for _, app := range apps {
			if app.State != "succeeded" {
				r.t.Errorf("a job did not succeed: %+v", app)
			}
		}
		if began := r.run("delta", "ls /tmp") + r.run("epsilon", "ls /tmp"); strings.Count(began, "began-") != 2*len(users) {
			r.t.Errorf("a long map was run again:\n%s", began)
		}
	}
}

// ask runs one of the admin's commands with --json.
func ask[T any](s site, command string) (value T) {
	s.t.Helper()
	check(s.t, json.Unmarshal([]byte(s.run("alpha", "heddle "+command+" --json")), &value))
	return value
}

type application struct{ ID, State, Diagnostics string }

func (s site) applications() []application { return ask[[]application](s, "app list --all") }

func (s site) servicePids() []string {
	return strings.Fields(s.run("alpha", "for host in alpha beta gamma delta epsilon; do ssh $host 'cat /run/heddle-*.pid'; done"))
}

func (s site) wantMembers(want ...string) {
	s.t.Helper()
	var got []string
	for _, member := range ask[struct{ ResourceManagers []struct{ Name string } }](s, "cluster status").ResourceManagers {
		got = append(got, member.Name)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the members are %v, want %v", got, want)
	}
}
