package endtoend

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

// shell is the command line that runs a script in small containers. $CONTROL is
// a folder that the test shares with it, and "await F" waits for a file there.
func shell(s *harness.Sandbox, script string, flags ...string) []string {
	const await = `await() { until [ -e "$CONTROL/$1" ]; do sleep 0.02; done; }; `
	return slices.Concat([]string{"run", "--memory=64MiB", "--cpus=0.25", "--env", "CONTROL=" + s.Dir},
		flags, []string{"--", "sh", "-c", await + script})
}

func assertLines(t testing.TB, result harness.Result, want ...string) {
	t.Helper()
	if got := slices.Sorted(strings.FieldsSeq(result.Stdout)); !slices.Equal(got, want) {
		t.Errorf("want the lines %q: %v", want, result)
	}
}

func TestRunShipsFilesAndPrintsEveryCopysOutput(t *testing.T) {
	t.Parallel()
	onBoth(t, harness.DevOptions{}, func(s *harness.Sandbox) {
		s.Write("greet", "#!/bin/sh\nprintf '%s' $(cat data/word)-$(cat packed/folder/word)-$1-$HEDDLE_RANK/$HEDDLE_SIZE\necho "+
			"aside-$HEDDLE_RANK >&2\nls -A | grep heddle\nexit 0\n")
		s.Write("folder/word", "hello")
		s.WithBinary("tar").MustRun("czf", "folder.tgz", "folder")
		result := s.Run("run", "--containers", "3", "--file", "folder#data", "--archive", "folder.tgz#packed", "./greet", "--gang")
		assertEnd(s.T, result, 0, "aside-0\n", "aside-1\n", "aside-2\n", " succeeded in ")
		assertLines(s.T, result, "hello-hello---gang-0/3", "hello-hello---gang-1/3", "hello-hello---gang-2/3")
	})
}

func TestRun(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t).StartDev(harness.DevOptions{Nodes: 2, NodeCPUs: "1", NodeSettings: "logLimit: 4KiB"})
	run := func(name string, test func(*testing.T, *harness.Cluster)) {
		t.Run(name, func(t *testing.T) {
			c := cluster.For(t)
			test(t, c)
			c.AwaitIdle()
		})
	}

	run("one copy's bytes pass unchanged, as they come", func(t *testing.T, c *harness.Cluster) {
		client := c.Start(shell(c.Sandbox, `printf 'a\377\0'; echo early >&2; await go; printf b`)...)
		client.AwaitStderr("early")
		c.Write("go", "")
		if result := client.MustSucceed(); result.Stdout != "a\xff\x00b" {
			t.Errorf("got %q", result.Stdout)
		}
	})
	run("output beyond the log's limit waits for the client", func(t *testing.T, c *harness.Cluster) {
		want := c.WithBinary("seq").MustRun("40000").Stdout
		result := c.MustRun(shell(c.Sandbox, "seq 40000; seq 9000 >&2", "-q")...)
		if result.Stdout != want || !strings.HasPrefix(want, result.Stderr) || !strings.HasSuffix(result.Stderr, "\n9000\n") {
			t.Errorf("got %d of %d bytes, and %d of stderr", len(result.Stdout), len(want), len(result.Stderr))
		}
	})
	run("copies share a secret that is the run's alone", func(t *testing.T, c *harness.Cluster) {
		secrets := func() []string {
			return strings.Fields(c.MustRun(shell(c.Sandbox, "echo $HEDDLE_SECRET", "-n2")...).Stdout)
		}
		if first, second := secrets(), secrets(); len(first) != 2 || first[0] != first[1] || first[0] == second[0] || len(first[0]) < 26 {
			t.Errorf("the secrets are %q and %q", first, second)
		}
	})
	run("copies that find no room say why", func(t *testing.T, c *harness.Cluster) {
		client := c.Start(shell(c.Sandbox, "await room", "-n3", "--cpus=0.75", "--submit-key=partly")...)
		const reason = "it has 2 of the 3 containers it asks for; no node has room"
		client.AwaitStderr("Waiting: " + reason)
		if status := c.MustRun("app", "status", "--submit-key=partly"); !strings.Contains(status.Stdout, reason) {
			t.Errorf("got %v", status)
		}
		c.Write("room", "")
		client.MustSucceed()
	})
	run("a drain does not wait for copies on other nodes", func(_ *testing.T, c *harness.Cluster) {
		client := c.Start(shell(c.Sandbox, `echo up-$HEDDLE_RANK >&2; until [ -s "$CONTROL/spare" ]; do sleep 0.02; done
case $PWD in */$(cat "$CONTROL/spare")/*) ;; *) await drained; esac`, "-n2", "--cpus=0.75", "--submit-key=drain")...)
		client.AwaitStderr("up-0")
		client.AwaitStderr("up-1")
		spare := "node-1"
		if c.App(harness.JSON[listedApp](c.Sandbox, "app", "status", "--submit-key=drain").ID).GetMasterNode() == spare {
			spare = "node-2"
		}
		c.Write("spare", spare)
		c.MustRun("node", "drain", spare, "--wait")
		c.MustRun("node", "return", spare)
		c.Write("drained", "")
		client.MustSucceed()
	})
	run("a failure stops the others", func(t *testing.T, c *harness.Cluster) {
		result := c.Run(shell(c.Sandbox, `[ $HEDDLE_RANK = 1 ] && exit 7; await never`, "-n2")...)
		assertEnd(t, result, 7, "rank 1, in container", "status 7")
	})
	run("only the copy that failed is retried", func(t *testing.T, c *harness.Cluster) {
		result := c.Run(shell(c.Sandbox, `echo $HEDDLE_RANK.$HEDDLE_ATTEMPT; [ $HEDDLE_RANK.$HEDDLE_ATTEMPT != 1.0 ]`, "-n2", "--retries=1")...)
		assertEnd(t, result, 0, "it will run again")
		assertLines(t, result, "0.0", "1.0", "1.1")
	})
	run("a gang waits for room for all, and starts again as one", func(t *testing.T, c *harness.Cluster) {
		blocker := c.Start(shell(c.Sandbox, "echo up >&2; await unblock", "--cpus=1")...)
		blocker.AwaitStderr("up\n")
		gang := c.Start(shell(c.Sandbox, `
			case $HEDDLE_RANK.$HEDDLE_ATTEMPT in 0.0) exit 1;; *.0) await never;; esac
			echo $HEDDLE_RANK $HEDDLE_HOST:$HEDDLE_PORT $HEDDLE_PEERS $HEDDLE_PORTS`, "--gang", "-n6", "--ports=2", "--retries=1")...)
		gang.AwaitStderr("Waiting: ")
		if used := c.Status().GetUsed().GetMilliCpus(); used != 1000 {
			t.Errorf("a part of the gang has been granted: %d thousandths of a CPU are in use", used)
		}
		c.Write("unblock", "")
		blocker.MustSucceed()
		lines := sortedLines(gang.MustSucceed().Stdout)
		var addresses, ports []string
		for _, line := range lines {
			fields := strings.Fields(line)
			addresses, ports = append(addresses, fields[1]), append(ports, strings.Split(fields[3], ",")...)
		}
		slices.Sort(ports)
		if len(slices.Compact(ports)) != 12 || strings.Count(strings.Join(lines, ""), " "+strings.Join(addresses, ",")+" ") != 6 {
			t.Errorf("each of six should have two ports of its own and everyone's address: %q", lines)
		}
	})
	run("a service is restarted until it is killed", func(t *testing.T, c *harness.Cluster) {
		client := c.Start(
			shell(c.Sandbox, `echo life-$HEDDLE_ATTEMPT >&2; [ $HEDDLE_ATTEMPT = 2 ] && await never; exit $HEDDLE_ATTEMPT`, "--restart")...)
		client.AwaitStderr("life-2")
		client.Signal(syscall.SIGINT)
		assertEnd(t, client.Wait(), 1, "was killed", "life-0\n")
	})
	run("a label chooses the node", func(t *testing.T, c *harness.Cluster) {
		c.MustRun("node", "label", "node-2", "ssd")
		result := c.MustRun(shell(c.Sandbox, "pwd", "-n6", "--node-label=ssd")...)
		if strings.Count(result.Stdout, "/dev/node-2/") != 6 {
			t.Errorf("not all ran on node-2: %v", result)
		}
	})
	run("what cannot run is refused", func(t *testing.T, c *harness.Cluster) {
		assertRefused(c.Sandbox, []refusal{
			{"run", 2, says("give a command")},
			{"run --containers=0 true", 2, says("--containers")},
			{"run --env UNSET_VARIABLE true", 2, says("UNSET_VARIABLE")},
			{"run --file absent true", 1, says("cannot ship absent")},
			{"run --gang --containers=3 true", 1, says("refused")},
		})
		assertEnd(t, c.Run("run", "--restart", "no-such-program"), 127, "neither a shipped file nor on the PATH")
	})
	run("the failed logs of an application with no tasks are its master's", func(t *testing.T, c *harness.Cluster) {
		app, err := c.Client.Submit(t.Context(), &heddlev1.ApplicationSpec{
			MaxAttempts: 1, MasterResources: &heddlev1.Resources{MemoryBytes: 64 << 20},
			Master: &heddlev1.Launch{Command: []string{"sh", "-c", "echo last-words; exit 1"}},
		})
		if err != nil {
			t.Fatal(err)
		}
		if logs := c.MustRun("app", "logs", "--failed", "-f", app.GetApplication().GetId()); !strings.Contains(logs.Stdout, "last-words") {
			t.Errorf("got %v", logs)
		}
	})
	run("logs say which node they lack", func(t *testing.T, c *harness.Cluster) {
		client := c.Start(shell(c.Sandbox, "echo up >&2; await thawed", "--node-label=ssd", "--submit-key=frozen")...)
		client.AwaitStderr("up\n")
		c.Freeze("node-2")
		assertEnd(t, c.Run("app", "logs", "--submit-key=frozen"), 0, "node node-2 did not answer")
		c.Thaw("node-2")
		c.Write("thawed", "")
		client.MustSucceed()
	})
}

func TestARunExitsWithItsFailedCopysStatus(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	for status, code := range map[string]int{"0": 0, "42": 42, "3": 1} {
		result := c.Run(shell(c.Sandbox, "exit "+status, "--status-file=status")...)
		if result.Code != code || c.Read("status") != status+"\n" {
			t.Errorf("exit %s: the file has %q after %v", status, c.Read("status"), result)
		}
	}
	if result := c.Run("run", "--status-file=status", "--queue=absent", "true"); result.Code != 1 || c.Read("status") != "" {
		t.Errorf("the file has %q after %v", c.Read("status"), result)
	}
}

func TestARunWaitsForASlowReaderButNotForOneThatHasGone(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t).StartDev(harness.DevOptions{NodeSettings: "logLimit: 64KiB"})
	t.Run("slow", func(t *testing.T) {
		t.Parallel()
		c := cluster.For(t)
		// The reader takes nothing for longer than the copy's patience, and than a pipe's at its end.
		const script = `"$0" run -q --patience=5s --memory=64MiB --cpus=0.25 --status-file="$1" seq "$1" | (sleep 7; cksum); seq "$1" | cksum`
		var clients []*harness.Command
		for _, lines := range []string{"30000", "200000"} { // The first has ended by then.
			clients = append(clients, c.WithBinary("sh").Start("-c", script, c.Binary, lines))
		}
		for _, client := range clients {
			result := client.MustSucceed()
			if sums := slices.Collect(strings.Lines(result.Stdout)); sums[0] != sums[1] || result.Stderr != "" {
				t.Errorf("got %v", result)
			}
		}
	})
	t.Run("gone", func(t *testing.T) {
		t.Parallel()
		c := cluster.For(t)
		client := c.Start(shell(c.Sandbox, `echo up >&2; await go; seq 200000; touch "$CONTROL/done"`, "--patience=5s")...)
		client.AwaitStderr("up\n")
		client.Signal(syscall.SIGSTOP)
		c.Write("go", "")
		c.Await("the copy to go on alone", func() bool { return c.Exists("done") })
		client.Signal(syscall.SIGCONT)
		assertEnd(t, client.Wait(), 1, "part of the stdout", "the output is not whole")
	})
}

func TestARunOutlivesItsLeaderAndItsMaster(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3})
	args := shell(c.Sandbox,
		`echo $HEDDLE_RANK >>"$CONTROL/starts"; echo started-$HEDDLE_RANK >&2; await go-$HEDDLE_RANK; echo done-$HEDDLE_RANK`,
		"-n2", "--submit-key=k")
	client := c.Start(args...)
	client.AwaitStderr("started-0")
	client.AwaitStderr("started-1")
	id := harness.JSON[listedApp](c.Sandbox, "app", "status", "--submit-key=k").ID
	c.Kill(c.Leader())
	c.Write("go-0", "")
	c.Await("the first rank to be on record", func() bool { return c.Exists(fmt.Sprintf("dev/store/records/%s/finished-1", id)) })
	for _, process := range c.OnNode("node-1") {
		if strings.HasPrefix(process.Command, "./.heddle-job") {
			process.Signal(syscall.SIGKILL)
		}
	}
	c.AwaitApp(id, "a successor to run a copy", func(app *heddlev1.Application) bool { return app.GetAttempt() == 2 })
	client.Await("the second rank to start again", func() bool { return strings.Count(client.Stderr(), "started-1") == 2 })
	c.Write("go-1", "")
	assertLines(t, client.MustSucceed(), "done-0", "done-1")
	if starts := sortedLines(c.Read("starts")); !slices.Equal(starts, []string{"0\n", "1\n", "1\n"}) {
		t.Errorf("the ranks started are %q", starts)
	}
	assertLines(t, c.MustRun(args...), "done-0", "done-1")
}

func TestTheLastEmbeddedRunsKeepTheirLogs(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	assertEnd(t, s.Run("app", "logs"), 1, "no embedded run")
	// These stand for earlier runs, as only their names matter here.
	for i := range 9 {
		s.Write(fmt.Sprintf("work/heddle-logs/application_100000000000%d_0001.v1", i), "")
	}
	_, first, _ := strings.Cut(s.MustRun("run", "--work-dir=work", "echo", "first").Stderr, "Submitted ")
	s.MustRun(shell(s, "echo try-$HEDDLE_ATTEMPT; [ $HEDDLE_ATTEMPT = 1 ]", "--work-dir=work", "--retries=1")...)
	for args, want := range map[string]string{strings.Fields(first)[0]: "first", "": "try-0 try-1", "--failed": "try-0"} {
		lines := slices.Collect(strings.Lines(s.MustRun(strings.Fields("app logs --work-dir=work " + args)...).Stdout))
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "==>") })
		if got := strings.Join(strings.Fields(strings.Join(lines, "")), " "); got != want {
			t.Errorf("app logs %s gave %q, not %q", args, got, want)
		}
	}
	assertEnd(t, s.Run("app", "logs", "--work-dir=work", "application_1000000000000_0001"),
		1, "is not among", "application_1000000000001_0001")
}

func TestAnEmbeddedRunsLogsAreReadWhileItRuns(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("work/heddle-logs/application_1000000000000_0001.v1", "")
	client := s.Start(shell(s, "echo early >&2; await go; echo late >&2", "--work-dir=work")...)
	client.AwaitStderr("early")
	follower := s.Start("app", "logs", "--local", "--work-dir=work", "-f")
	follower.Await("the first line", func() bool { return strings.Contains(follower.Stdout(), "early") })
	if sofar := s.MustRun("app", "logs", "--local", "--work-dir=work"); !strings.HasSuffix(sofar.Stdout, "<==\nearly\n") {
		t.Errorf("got %v", sofar)
	}
	// Frozen, it misses the cluster's end.
	follower.Signal(syscall.SIGSTOP)
	s.Write("go", "")
	client.MustSucceed()
	follower.Signal(syscall.SIGCONT)
	if all := follower.MustSucceed(); !strings.HasSuffix(all.Stdout, "<==\nearly\nlate\n") {
		t.Errorf("got %v", all)
	}
}
