package nodemanager_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/nodemanager"
)

func TestContainersOutliveAKilledNodeManager(t *testing.T) {
	r := newRig(t)
	r.spawn("node")
	r.join()
	large := r.ship("large", strings.Repeat("x", 2<<20))
	brief := r.launch(r.sh(`echo $PPID > "$T/brief"; await down; echo unheard >&2; exit 5`))
	long := r.launch(r.sh(`printf data > $SERVED/f; echo $$ > "$T/long"; await up; cat large > /dev/null && exit 6`, large))
	endless := r.launch(r.sh(`sleep 600 & echo $! > "$T/endless"; wait`))
	shim, child, before := r.pid("brief"), r.pid("endless"), r.hello
	r.pid("long")

	r.stop()
	r.touch("down")
	r.eventually("the first container has ended", func() bool { return !alive(shim) })
	r.spawn("node")
	r.hello = r.Accept()
	if r.hello.GetIncarnation() != 1 || r.hello.GetClusterId() != 1 || r.hello.GetStateId() != before.GetStateId() {
		t.Errorf("the hello after %v is %v", before, r.hello)
	}
	if data, problems := r.read(appA, whole("f", 4)); data[0] != "data" {
		t.Errorf("with no leader the node serves %q, %q", data, problems)
	}

	r.Welcome(brief, long, endless)
	r.wantExit(brief, exited, 5, "unheard")
	r.touch("up")
	r.wantExit(long, exited, 6)
	r.eventually("the inherited file is gone", func() bool { return len(r.glob("disk-1/*/cache/*")) == 0 })
	r.Revoke(endless)
	r.wantExit(endless, revoked, 128+15)
	r.wantDead(child)
}

func TestExitIsSentOnEveryStreamThatStillListsIt(t *testing.T) {
	r := startRig(t)
	grant := r.launch(r.sh(`await go; exit 4`))
	r.Disconnect()
	r.touch("go")
	for range 2 {
		r.Term++
		r.join(grant)
		r.wantExit(grant, exited, 4)
		r.Disconnect()
	}
	r.join()
	r.output(r.sh("true"))
	if exit := r.Reported(grant); exit != nil {
		t.Errorf("a committed exit came again: %v", exit)
	}
}

func TestNodeThatWasLostKillsWhatWasGivenAwayFirst(t *testing.T) {
	r := startRig(t)
	old := r.launch(r.sh(`trap '' TERM; echo stale > $SERVED/f; echo $$ > "$T/old"; await never`))
	r.pid("old")
	r.Disconnect()
	r.Incarnation++
	fresh := r.Grant(appA, units.GiB)
	r.Accept()
	orders := r.WelcomeOrders(fresh)
	orders.Assigned[0].Launch = r.sh(`! kill -0 $(cat "$T/old") && test -d $SERVED && test ! -e $SERVED/f`)
	r.Send(orders)
	r.wantExit(fresh, exited, 0)
	if exit := r.Reported(old); exit != nil {
		t.Errorf("a container of the last incarnation was reported: %v", exit)
	}
	r.stop()
	r.run()
	if hello := r.Accept(); hello.GetIncarnation() != 2 {
		t.Errorf("the next hello is %v", hello)
	}
}

func TestWelcomeClearsOnlyWhatItOmits(t *testing.T) {
	r := startRig(t)
	kept, dropped := r.launch(r.sh(`await go`)), r.launch(r.sh(`echo $$ > "$T/dropped"; await never`))
	other := r.Grant(appB, units.GiB)
	r.Assign(other)
	r.must(r.start(other, r.sh("true")))
	r.Exit(other)
	pid := r.pid("dropped")

	r.stop()
	r.run()
	r.join(kept)
	r.output(r.sh("true"))
	r.wantDead(pid)
	if apps := r.glob("disk-1/*/apps/*"); len(apps) != 1 || r.Reported(dropped) != nil {
		t.Errorf("the applications are %v, and the omitted container's exit is %v", apps, r.Reported(dropped))
	}
	r.touch("go")
	r.wantExit(kept, exited, 0)
}

func TestApplicationThatEndedWhileTheNodeWasAwayIsClearedAway(t *testing.T) {
	r := startRig(t)
	running := r.launch(r.sh(`echo $$ > "$T/running"; await never`))
	r.pid("running")
	r.Disconnect()
	unheardOf := r.Grant(appA, units.GiB)
	r.Accept()
	orders := r.WelcomeOrders(running, unheardOf)
	orders.Welcome.Applications, orders.Revoked = nil, []uint64{running.GetId(), unheardOf.GetId()}
	r.Send(orders)
	r.Exit(running)
	r.Exit(unheardOf)
	r.eventually("all is gone", func() bool { return len(r.glob("disk-1/*/apps/*"))+len(r.glob("state/containers/*")) == 0 })
}

func TestDeposedLeaderIsNotObeyed(t *testing.T) {
	r := newRig(t)
	r.Term = 5
	r.run()
	r.join()
	grant := r.launch(r.sh(`await go`))
	r.Disconnect()
	r.Term = 4
	r.join()
	r.Term = 5
	r.join(grant)
	r.touch("go")
	r.wantExit(grant, exited, 0)
}

func TestStopContainers(t *testing.T) {
	r := startRig(t)
	r.launch(r.sh(`sleep 600 & echo $! > "$T/child"; wait`))
	child := r.pid("child")
	wantWords(t, fmt.Sprint(nodemanager.StopContainers(r.config)), "in use by another NodeManager")
	r.stop()
	if !alive(child) {
		t.Fatal("the container ended with its NodeManager")
	}
	r.must(nodemanager.StopContainers(r.config))
	r.wantDead(child)
}

// The fixture has a container that was collected, one that ended unseen, one whose
// machine went down, one that was never started, and one whose record was cut short.
func TestStateOfFormatOneIsRead(t *testing.T) {
	r := newRig(t)
	r.must(os.CopyFS(r.config.StateDir, os.DirFS("testdata/state-1")))
	innocent := exec.Command("sleep", "600")
	r.must(innocent.Start())
	defer func() { _, _ = innocent.Process.Kill(), innocent.Wait() }()
	for _, path := range r.glob("state/containers/*/*") {
		data, err := os.ReadFile(path)
		r.must(err)
		data = bytes.ReplaceAll(data, []byte("/data/1"), []byte(r.path("disk-1")))
		r.must(os.WriteFile(path, bytes.ReplaceAll(data, []byte(`"pid":4242`), fmt.Appendf(nil, `"pid":%d`, innocent.Process.Pid)), 0o600))
	}

	r.Incarnation = 7
	var grants []*heddlev1.Container
	for range 5 {
		grants = append(grants, r.Grant(appA, units.GiB))
	}
	r.run()
	r.join(grants...)
	if r.hello.GetIncarnation() != 7 || r.hello.GetStateId() != "TLQ6ZM2EJ4YVHGN3XK5WAB7CDF" {
		t.Errorf("the hello is %v", r.hello)
	}
	if exit := r.wantExit(grants[0], exited, 3, "boom"); exit.GetPeakMemoryBytes() != 1<<20 || exit.GetCpuMillis() != 12 {
		t.Errorf("the first exit is %v", exit)
	}
	r.wantExit(grants[1], outOfMemory, 137, "limit is 1GiB", "growing")
	r.wantExit(grants[2], lost, 137, "machine restarted")
	r.wantExit(grants[3], lost, 0, "before it had started")
	r.wantExit(grants[4], lost, 0)
	if got := r.log(grants[1], heddlev1.LogStream_LOG_STREAM_STDERR); got != "growing\n" {
		t.Errorf("the log is %q", got)
	}
	if !alive(innocent.Process.Pid) {
		t.Error("the program that now has a saved process number was killed")
	}
}

func TestForeignStateIsRefusedAndLeftAlone(t *testing.T) {
	r := newRig(t)
	r.must(os.MkdirAll(r.config.StateDir, 0o700))
	for want, content := range map[string]string{
		"run a newer one":        `{"version":2,"name":{"first":"node"}}`,
		"is damaged":             `{"version":1,"na`,
		"belongs to node node-9": `{"version":1,"name":"node-9","stateId":"X"}`,
	} {
		r.must(os.WriteFile(r.path("state", "node.json"), []byte(content), 0o600))
		wantWords(t, fmt.Sprint(nodemanager.Run(r.Context(), r.config)), want, "node.json")
		if after, _ := os.ReadFile(r.path("state", "node.json")); string(after) != content {
			t.Errorf("%s has become %s", content, after)
		}
	}
	r.must(os.Remove(r.path("state", "node.json")))
	config := r.config
	config.Credentials = r.ca.File(identity.Identity{Role: identity.User, Name: "ada"})
	wantWords(t, fmt.Sprint(nodemanager.Run(r.Context(), config)), "those of a node are needed")
}
