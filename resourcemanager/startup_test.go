package resourcemanager_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func (c *cluster) wantRunToFail(config resourcemanager.Config, text string) {
	c.t.Helper()
	config.Listener = newPort(c.t).listen()
	if err := resourcemanager.Run(c.ctx, config); err == nil || !strings.Contains(err.Error(), text) {
		c.t.Errorf("Run returned %v, want %q", err, text)
	}
}

func TestWrongSetupIsRefusedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	v := c.voters[0]
	id := c.submit(newSpec("kept"))
	c.wantRunToFail(v.config, "in use by another ResourceManager")
	v.stop()

	stranger := c.pki.File(identity.Identity{Role: identity.ResourceManager, Name: "rm-9"})
	for text, spoil := range map[string]func(*resourcemanager.Config){
		"which resourceManagers does not list": func(config *resourcemanager.Config) { config.Credentials = stranger },
		"holds the data of rm-1": func(config *resourcemanager.Config) {
			config.Credentials, config.ResourceManagers = stranger, nil
		},
		"belong to different clusters": func(config *resourcemanager.Config) { config.Authority = identitytest.New(t).AuthorityFile() },
		"belongs to a cluster of rm-1, but": func(config *resourcemanager.Config) {
			config.ResourceManagers = []resourcemanager.Member{
				config.ResourceManagers[0], {Name: "rm-2", Address: newPort(t).address()}, {Name: "rm-3", Address: newPort(t).address()},
			}
		},
	} {
		config := v.config
		spoil(&config)
		c.wantRunToFail(config, text)
	}

	v.port, v.config.ResourceManagers = newPort(t), nil
	c.start(v)
	if _, err := c.dial("ada", v.port.address()).Application(c.ctx, id); err != nil {
		t.Errorf("at its new address: %v", err)
	}
}

func TestDataOfANewerReleaseIsRefused(t *testing.T) {
	t.Parallel()
	newer, err := proto.Marshal(&statepb.Header{Format: state.Format + 1})
	check(t, err)
	for name, write := range map[string]func(t *testing.T, dir string){
		"layout": func(t *testing.T, dir string) {
			writeFile(t, filepath.Join(dir, "label"), "heddle resourcemanager layout 2 and more")
		},
		"command": func(t *testing.T, dir string) {
			log, err := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
			check(t, err)
			defer log.Close()
			last, err := log.LastIndex()
			check(t, err)
			check(t, log.StoreLog(&raft.Log{Index: last + 1, Term: 2, Type: raft.LogCommand, Data: newer}))
		},
		"snapshot": func(t *testing.T, dir string) {
			snapshots, err := raft.NewFileSnapshotStore(dir, 2, io.Discard)
			check(t, err)
			_, transport := raft.NewInmemTransport("")
			sink, err := snapshots.Create(raft.SnapshotVersionMax, 100, 2, raft.Configuration{}, 1, transport)
			check(t, err)
			_, err = sink.Write(newer)
			check(t, err)
			check(t, sink.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, 1)
			c.leader().stop()
			write(t, c.voters[0].config.DataDir)
			for range 2 {
				c.wantRunToFail(c.voters[0].config, "a newer release of Heddle wrote it")
			}
		})
	}
}

func TestHTTPServesHealthAndMetrics(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) {
		config.HTTP = service.HTTPConfig{Listen: "127.0.0.1:0", Plaintext: true, OpenMetrics: true}
	})
	n := c.addNode("node-1")
	c.submit(newSpec("counted"))
	n.nextMaster().obtain(2)
	for path, lines := range map[string][]string{
		"/healthz": {"ok"},
		"/readyz":  {"ok"},
		"/metrics": {
			"heddle_resourcemanager_leader 1", "heddle_resourcemanager_containers_granted_total 3", "heddle_resourcemanager_cpu_used_cores 2",
			`heddle_resourcemanager_applications{state="running"} 1`, `heddle_resourcemanager_nodes{state="lost"} 0`,
		},
	} {
		response, err := http.Get(c.status().GetResourceManagers()[0].GetHttpUrl() + path)
		check(t, err)
		body, err := io.ReadAll(response.Body)
		check(t, err)
		check(t, response.Body.Close())
		for _, line := range lines {
			if response.StatusCode != http.StatusOK || !strings.Contains(string(body), line+"\n") {
				t.Errorf("%s answered %s without %q", path, response.Status, line)
			}
		}
	}
}

func TestLoadConfigNamesEachProblem(t *testing.T) {
	const base = "credentials: rm.pem\nauthority: ca.pem\ndataDir: data\nstore: hdfs://nn/heddle\nlisten: ':7700'\n"
	path := filepath.Join(t.TempDir(), "config.yaml")
	for extra, want := range map[string]string{
		"nodeTimout: 5s":   `unknown field "nodeTimout"`,
		"nodeTimeout: 1ms": "nodeTimeout is 1ms, but must be at least 1s",
		"nodeTimeout: 10":  "line 6",
		"resourceManagers: [{name: a, address: 'a:1'}, {name: b, address: 'b:1'}]": "must list 1, 3 or 5",
		"resourceManagers: [{name: a, address: a}]":                                "must be a host and port",
	} {
		check(t, os.WriteFile(path, []byte(base+extra), 0o600))
		if _, err := resourcemanager.LoadConfig(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", extra, err, want)
		}
	}
	check(t, os.WriteFile(path, []byte(base), 0o600))
	config, err := resourcemanager.LoadConfig(path)
	check(t, err)
	if config.DataDir != filepath.Join(filepath.Dir(path), "data") || config.Store != "hdfs://nn/heddle" {
		t.Errorf("loaded %+v", config)
	}
}
