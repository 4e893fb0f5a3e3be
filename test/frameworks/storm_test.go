//go:build integration

package frameworks

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

func TestStormKeepsCountingBesideABatchJobWhileANodeDies(t *testing.T) {
	onlyWithAll(t)
	home, recipe := must(peers.InstallStorm(t.Context()))(t), filepath.Join(harness.Root(t), "deploy", "storm")
	jar := must(peers.BuildJar(t.Context(), filepath.Join(recipe, "Primes.java"), filepath.Join(home, "lib", "*")))(t)
	c := harness.New(t).StartDev(harness.DevOptions{Nodes: 4, NodeMemory: "3GiB", NodeCPUs: "3", RMSettings: "nodeTimeout: 20s"})
	c.MustRun("queue", "apply", c.Write("queues.yaml", "queues: [{name: streams, guarantee: 80%}, {name: default, guarantee: 20%}]"))

	// A node has room for one of Storm's containers. While only the first is in service, Nimbus and both ApplicationMasters go there.
	others := []string{"node-2", "node-3", "node-4"}
	for _, node := range others {
		c.MustRun("node", "drain", node)
	}
	storm := c.WithBinary(filepath.Join(recipe, "storm-on-heddle")).
		WithEnv("STORM_HOME="+home, "PATH="+filepath.Dir(c.Binary)+":"+os.Getenv("PATH")).
		Start("--queue=streams", "--containers=2", "--memory=2GiB", "--env=JAVA_TOOL_OPTIONS", "--", jar, "Primes", "2")
	t.Cleanup(func() {
		showLogsOnFailure(t, c)
		storm.Signal(syscall.SIGTERM)
		storm.Wait()
	})
	storm.AwaitStderr("The workers' logs")
	supervisors := regexp.MustCompile(`heddle app logs (application_\w+)\n`).FindStringSubmatch(storm.Stderr())[1]
	c.AwaitApp(supervisors, "to have its master", func(app *heddlev1.Application) bool { return app.GetMasterNode() != "" })
	for _, node := range others {
		c.MustRun("node", "return", node)
	}

	// Every round passes through all the workers, and the workers take turns to count.
	awaitCounts := func(after time.Time) (nodes []string) {
		storm.Await("two workers to count", func() bool {
			time.Sleep(time.Second) // Reading all the logs is not cheap.
			nodes = countingNodes(t, c.MustRun("app", "logs", supervisors).Stdout, after)
			return len(nodes) == 2
		})
		return nodes
	}
	nodes := awaitCounts(time.Time{})
	wantStormToAskForItsSecret(t, storm.Stderr()+c.MustRun("app", "logs", supervisors).Stdout)

	c.Write("in", "b\na\nb\n")
	c.Write("map.sh", "touch '"+c.Path("started")+"'; until [ -e '"+c.Path("released")+"' ]; do sleep 0.2; done; cat\n")
	batch := c.Start("mr", "streaming", "-D", "mapreduce.map.memory.mb=256", "-D", "mapreduce.reduce.memory.mb=256",
		"-input", "in", "-output", "out", "-mapper", "sh "+c.Path("map.sh"), "-reducer", "uniq -c")
	batch.Await("the batch job's map to start", func() bool { return c.Exists("started") })

	c.Kill(nodes[0])
	c.Await("the containers of "+nodes[0]+" to end", func() bool {
		left := c.OnNode(nodes[0])
		for _, p := range left {
			p.Signal(syscall.SIGKILL)
		}
		return len(left) == 0
	})
	if after := awaitCounts(time.Now()); !slices.Contains(after, nodes[1]) || slices.Contains(after, nodes[0]) {
		t.Errorf("the workers were on %v, and after the first's death are on %v", nodes, after)
	}
	if attempt := c.App(supervisors).GetAttempt(); attempt != 1 || strings.Count(storm.Stderr(), "Nimbus listens") != 1 {
		t.Errorf("more than one supervisor was replaced, with attempt %d:\n%s", attempt, storm.Stderr())
	}

	c.Write("released", "")
	batch.MustSucceed()
	if got := strings.Fields(c.Output("out")); !slices.Equal(got, []string{"1", "a", "2", "b"}) {
		t.Errorf("the batch job counted %q", got)
	}
	storm.Signal(syscall.SIGTERM)
	storm.Wait()
	c.AwaitIdle()
}

// countingNodes checks every count, and returns the nodes whose workers have counted a round that began after a time.
func countingNodes(t *testing.T, logs string, after time.Time) (nodes []string) {
	node := ""
	for _, match := range regexp.MustCompile(`==> container \d+ on (\S+),|round (\d+) has (\d+) primes\n`).FindAllStringSubmatch(logs, -1) {
		if match[1] != "" {
			node = match[1]
			continue
		}
		if match[3] != "168" {
			t.Fatalf("a worker on %s says that %s", node, match[0])
		}
		if must(strconv.ParseInt(match[2], 10, 64))(t) > after.Unix() && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// wantStormToAskForItsSecret calls each kind of port as a client would that has no secret.
func wantStormToAskForItsSecret(t *testing.T, output string) {
	address := func(words string) string {
		match := regexp.MustCompile(words + ` on (127\.0\.0\.1:\d+)`).FindStringSubmatch(output)
		if match == nil {
			t.Fatalf("Storm does not say where %s", words)
		}
		return match[1]
	}
	framed := func(message string) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)
	}

	for _, server := range []string{"Nimbus listens", "supervisor listens"} {
		call := framed("\x80\x01\x00\x01" + string(framed("getClusterInfo")) + "\x00\x00\x00\x01\x00")
		login := slices.Concat([]byte{1}, framed("DIGEST-MD5"), []byte{2}, framed(""))
		answer, challenge := exchange(t, address(server), call, 60), exchange(t, address(server), login, 60)
		if len(answer) > 0 || !bytes.Contains(challenge, []byte("nonce=")) {
			t.Errorf("where %s, a call with no login gets %q, and the start of a login %q", server, answer, challenge)
		}
	}

	// The answer to a new session takes 41 bytes. That to a listing of "/" has its error after a length, a call id and a transaction id.
	const timeout = "\x00\x00\x75\x30"
	zeros := func(count int) string { return strings.Repeat("\x00", count) }
	session := framed(zeros(12) + timeout + zeros(8) + string(framed(zeros(16))) + "\x00")
	listing := framed("\x00\x00\x00\x01\x00\x00\x00\x08" + string(framed("/")) + "\x00")
	const loginRequired = -124
	answer := exchange(t, address("ZooKeeper"), append(session, listing...), 41+20)
	if len(answer) < 41+20 || int32(binary.BigEndian.Uint32(answer[41+16:])) != loginRequired {
		t.Errorf("with no login, ZooKeeper answers a listing with %q", answer)
	}

	// Only a worker that requires a login answers the request for one, which is the number -202.
	if answer := exchange(t, address("its worker"), []byte{0xff, 0x36}, 60); !bytes.Contains(answer, []byte("nonce=")) {
		t.Errorf("a worker's challenge is %q", answer)
	}
}

// exchange returns the start of the answer, which is shorter if the server hangs up.
func exchange(t *testing.T, address string, request []byte, most int64) []byte {
	conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", address))(t)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	must(conn.Write(request))(t)
	answer, err := io.ReadAll(io.LimitReader(conn, most))
	if err != nil && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("%s answers %q with %q: %v", address, request, answer, err)
	}
	return answer
}

func showLogsOnFailure(t *testing.T, c *harness.Cluster) {
	if !t.Failed() {
		return
	}
	for _, app := range c.Apps(true) {
		for log := range strings.SplitSeq(c.Run("app", "logs", app.GetId()).Stdout, "==> ") {
			title, _, _ := strings.Cut(log, "\n")
			t.Logf("%s, %s\n%s", app.GetName(), title, log[max(len(title), len(log)-8000):])
		}
	}
}
