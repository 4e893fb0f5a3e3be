package nodemanager_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/nodemanager"
)

func (r *rig) awaitProblem(words string) string {
	r.Helper()
	r.eventually(fmt.Sprintf("the node's problem is %q", words), func() bool {
		problem := r.Health().GetProblem()
		return strings.Contains(problem, words) && (problem == "") == (words == "")
	})
	return r.Health().GetProblem()
}

// script replaces the one at name whole, since the node may be running it.
func (r *rig) script(name, body string) string {
	// A process forked meanwhile would hold the file open, which keeps it from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	r.must(os.WriteFile(r.path(name+".new"), []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	r.must(os.Rename(r.path(name+".new"), r.path(name)))
	return r.path(name)
}

func TestBadWorkDirectoryIsSetAside(t *testing.T) {
	r := newRig(t)
	r.config.WorkDirs = append(r.config.WorkDirs, r.path("disk-2"))
	r.config.Health.DiskInterval = 20 * time.Millisecond
	r.touch("disk-1")
	r.run()
	r.join()
	r.awaitProblem("")
	for range 2 {
		wantWords(t, r.output(r.sh("pwd")), "disk-2")
	}

	r.eventually("the second disk is broken too", func() bool {
		return os.RemoveAll(r.path("disk-2")) == nil && os.WriteFile(r.path("disk-2"), nil, 0o600) == nil
	})
	wantWords(t, r.awaitProblem("disk-2"), "disk-1", "cannot be written")
	r.wantExit(r.launch(r.sh("true")), lost, 0, nodeName, "disk-1", "disk-2")

	r.must(os.Remove(r.path("disk-1")))
	r.awaitProblem("")
	wantWords(t, r.output(r.sh("pwd")), "disk-1")
}

func TestFullDiskIsNamedWithItsBytes(t *testing.T) {
	r := newRig(t)
	r.config.Health.MinFree = 1000 * units.TiB
	r.run()
	r.join()
	wantWords(t, r.awaitProblem("is full"), r.path("disk-1"), "iB free", "1000TiB", "health.minFree")
}

func TestHealthScriptAndEndpoints(t *testing.T) {
	r := newRig(t)
	r.config.Health.Script, r.config.Health.ScriptInterval = r.script("check", "exit 1"), 20*time.Millisecond
	r.config.HTTP = service.HTTPConfig{Listen: "127.0.0.1:0", Plaintext: true, OpenMetrics: true}
	r.run()
	r.hello = r.Accept()
	get := func(route string) string {
		response, err := http.Get(r.hello.GetHttpUrl() + route)
		r.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		r.must(err)
		return fmt.Sprintf("%d %s", response.StatusCode, body)
	}
	wantWords(t, get("/healthz"), "200 ok")
	wantWords(t, get("/readyz"), "503", "no link")

	r.Welcome()
	r.eventually("the node is ready", func() bool { return get("/readyz") == "200 ok\n" })
	r.output(r.sh("true", r.ship("f", "content")))
	r.Assign(r.Grant(appA, units.GiB))
	r.script("check", "echo fine; echo ERROR fan has stopped")
	r.awaitProblem("ERROR fan has stopped")
	wantWords(t, get("/readyz"), "503", "fan has stopped")
	wantWords(t, get("/metrics"), "heddle_node_healthy 0\n", "heddle_node_connected 1\n",
		"heddle_node_containers 1\n", "heddle_node_cpu_capacity_cores 4\n",
		`heddle_node_container_exits_total{cause="exited"} 1`, "heddle_node_cache_bytes 7\n", "heddle_node_container_start_seconds_count 1\n")
	r.script("check", "echo no ERROR here")
	r.awaitProblem("")
}

func TestRackAndAddress(t *testing.T) {
	r := newRig(t)
	hello := func() string {
		r.run()
		defer r.stop()
		hello := r.Accept()
		return hello.GetRack() + " " + hello.GetAddress()
	}
	wantWords(t, hello(), "/default-rack 127.0.0.1:")
	r.config.Rack, r.config.Advertise = "r7", "worker.example:9"
	wantWords(t, hello(), "/r7 worker.example:9")
	r.config.Rack, r.config.Advertise, r.config.TopologyScript = "", "", r.script("topology", `printf '/dc1/of-%s \r\n' "$1"`)
	wantWords(t, hello(), "/dc1/of-127.0.0.1 127.0.0.1:")

	for want, body := range map[string]string{"no table": "echo no table >&2; exit 1", "must print one rack": "true"} {
		r.script("topology", body)
		wantWords(t, fmt.Sprint(nodemanager.Run(r.Context(), r.config)), "topologyScript", want)
	}
}

func TestSecondNodeManagerIsKeptOutOfAWorkDirectory(t *testing.T) {
	r := startRig(t)
	r.output(r.sh(`touch $SERVED/f`))
	second := r.config
	second.StateDir = r.path("other-state")
	wantWords(t, fmt.Sprint(nodemanager.Run(r.Context(), second)), r.path("disk-1"), "in use by another NodeManager")
	if len(r.glob("disk-1/*/apps/*/served/f")) != 1 {
		t.Error("the first one's files are gone")
	}
}
