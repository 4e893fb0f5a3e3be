// Package deploy sets clusters up as their admins do.
package deploy

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	managerDir = "cluster/resourcemanagers/127.0.0.1/"
	nodeDir    = "cluster/nodes/127.0.0.1/"
	ownAccount = "isolation: watch\nusers: {runAs: self}\n"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// freePort is free on loopback, as is the next. Both lie below those that
// development clusters and outgoing connections take.
func freePort(t *testing.T) int {
	t.Helper()
	free := func(port int) bool {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		return err == nil && listener.Close() == nil
	}
	for _, pair := range rand.Perm(4000) {
		if port := 12_000 + 2*pair; free(port) && free(port+1) {
			return port
		}
	}
	t.Fatal("no ports are free")
	return 0
}

// configure adds to a service's settings, and returns their file.
func configure(s *harness.Sandbox, service, dir, settings string) string {
	file := dir + service + ".yaml"
	return s.Write(file, s.Read(file)+settings)
}

func serve(s *harness.Sandbox, service, dir, settings string) *harness.Command {
	s.T.Helper()
	command := s.Start(service, "--config", configure(s, service, dir, settings))
	s.T.Cleanup(func() {
		command.Signal(syscall.SIGTERM)
		command.MustSucceed()
	})
	if service == "resourcemanager" {
		command.AwaitStderr("serving")
	}
	return command
}

// initCluster has init write a cluster, with "root" as its admin, and returns the
// ResourceManager's and the node's addresses.
func initCluster(t *testing.T) (s *harness.Sandbox, manager, node string) {
	s = harness.New(t)
	manager = fmt.Sprintf("127.0.0.1:%d", freePort(t))
	node = fmt.Sprintf("127.0.0.1:%d", freePort(t))
	s.MustRun("init", "cluster", "--rms", manager, "--nodes", node, "--admin",
		"root", "--store", s.Path("store"), "--data-dir", s.Path("data"))
	return s.WithEnv("HEDDLE_CLUSTER=" + s.Path("cluster/users/root/client.yaml")), manager, node
}

// startCluster is initCluster with the services running.
func startCluster(t *testing.T) (s *harness.Sandbox, manager, node string) {
	s, manager, node = initCluster(t)
	serve(s, "resourcemanager", managerDir, "")
	serve(s, "nodemanager", nodeDir, ownAccount)
	awaitNodes(s, 1)
	return s, manager, node
}

func awaitNodes(s *harness.Sandbox, count int) {
	s.T.Helper()
	s.Await("the nodes to join", func() bool { return len(harness.JSON[[]struct{}](s, "node", "list")) == count })
}

func TestAClusterFromInitRunsJobs(t *testing.T) {
	s, _, _ := startCluster(t)
	config := "--config=" + managerDir + "resourcemanager.yaml"
	s.MustRun("issue", "user", "ada", "ada", config)
	s.MustRun("issue", "user", "grace", "grace", config)
	s.MustRun("issue", "node", fmt.Sprintf("localhost:%d", freePort(t)), "second", config, "--data-dir", s.Path("data-2"))
	serve(s, "nodemanager", "second/", ownAccount)
	awaitNodes(s, 2)

	s.Write("in.txt", "warp weft warp\n")
	id := s.Detach("mr", "wordcount", "in.txt", "out", "--reducers=1", "--cluster=ada/client.yaml")
	s.MustRun("app", "wait", id)
	if got := s.Output("out"); got != "warp\t2\nweft\t1\n" {
		t.Errorf("the counts are %q", got)
	}
	s.MustRun("app", "logs", id)
	if result := s.Run("app", "logs", id, "--cluster=grace/client.yaml"); result.Code != 1 ||
		!strings.Contains(result.Stderr, "belongs to ada") {
		t.Errorf("another user asked for the logs: %v", result)
	}
	check(t, syscall.Mkfifo(s.Path("pipe"), 0o600))
	wantRefused(t, s.Run("cluster", "snapshot", "pipe"), "not a regular file")
	s.MustRun("issue", "user", "brief", "brief", config, "--valid-for=1ns")
	if result := s.Run("app", "list", "--cluster=brief/client.yaml"); result.Code != 1 || !strings.Contains(result.Stderr, "expired at") {
		t.Errorf("a user whose time is up asked for the listing: %v", result)
	}
	if result := s.WithEnv("HEDDLE_ACT_FOR=ada").Run("app", "logs", id); result.Code != 1 ||
		!strings.Contains(result.Stderr, "do not let root act for ada") {
		t.Errorf("a user who is no proxy acted for another: %v", result)
	}
}

func TestInitKeepsSecretsAndRefusesMistakes(t *testing.T) {
	s := harness.New(t)
	good := []string{"--rms=a,b,c", "--nodes=d", "--admin=root", "--store=/shared"}
	s.MustRun(append([]string{"init", "cluster"}, good...)...)
	const authority = "cluster/resourcemanagers/a/authority.pem"
	key := s.Read(authority)
	info, err := os.Stat(s.Path(authority))
	check(t, err)
	if info.Mode().Perm() != 0o600 || s.Exists("cluster/nodes/d/authority.pem") {
		t.Errorf("the authority, of mode %v, is not kept to the ResourceManagers", info.Mode())
	}
	if config := s.Read("cluster/nodes/d/nodemanager.yaml"); !strings.Contains(config, "c:7700") || !strings.Contains(config, ":7710") {
		t.Errorf("want the default ports in:\n%s", config)
	}
	if result := s.Run(append([]string{"init", "cluster"}, good...)...); result.Code != 1 || s.Read(authority) != key {
		t.Errorf("init over a cluster: %v", result)
	}
	wantRefused(t, s.Run("issue", "user", "ada", "ada", "--config=absent.yaml"), "on a ResourceManager's host")
	for mistake, says := range map[string]string{
		"--rms=e":         "1, 3 or 5",
		"--nodes=D":       "twice",
		"--nodes=../e":    "not a host name",
		"--nodes=e:70000": "not a host name",
		"--admin=../root": "not a user's name",
		"--store=shared":  "absolute path",
		"--data-dir=data": "absolute path",
	} {
		result := s.Run(append(append([]string{"init", "other"}, good...), mistake)...)
		if result.Code != 2 || !strings.Contains(result.Stderr, says) || s.Exists("other") {
			t.Errorf("%s: %v", mistake, result)
		}
	}
}
