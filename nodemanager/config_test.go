package nodemanager_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/nodemanager"
)

const leastConfig = "resourceManagers: [rm-1:7700]\ncredentials: node.pem\nstore: store\nstateDir: state\n"

func loadConfig(t *testing.T, dir, text string) (nodemanager.Config, error) {
	path := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return nodemanager.LoadConfig(path)
}

func TestConfigIsReadAsEditorsSaveIt(t *testing.T) {
	dir := t.TempDir()
	text := leastConfig + "workDirs: [a, /b]\nmemory: 1.5G\ncpus: 0.5\nstopGrace: 3s\nenvironment: {N: 1}\n"
	want := nodemanager.Config{
		ResourceManagers: []string{"rm-1:7700"}, Credentials: dir + "/node.pem", Store: dir + "/store", StateDir: dir + "/state",
		WorkDirs: []string{dir + "/a", "/b"}, Memory: 1536 * units.MiB, CPUs: 500,
		StopGrace: 3 * time.Second, Environment: map[string]string{"N": "1"},
	}
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSpace(text)} {
		if got, err := loadConfig(t, dir, saved); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", saved, got, err)
		}
	}
}

func TestBadConfigNamesTheKey(t *testing.T) {
	for text, want := range map[string]string{
		"rack: r":                                                "resourceManagers is missing",
		leastConfig + "memroy: 1G":                               `unknown field "memroy"`,
		leastConfig + "gpus: [0, 1, 0]":                          `gpus has "0" twice`,
		leastConfig + "gpus: ['0,1']":                            "not one device",
		leastConfig + "gpus: 2":                                  "line 5",
		leastConfig + "memory: 8192":                             "needs a unit",
		leastConfig + "stopGrace: -1s":                           "cannot be negative",
		leastConfig + "workDirs: [hdfs://nn/x]":                  "plain local paths",
		leastConfig + "advertise: 0.0.0.0":                       "advertise",
		leastConfig + "rack: r\ntopologyScript: t":               "keep one",
		leastConfig + "users: {runAs: root}":                     "submitter or self",
		leastConfig + "users: {runAs: self, shared: guest}":      "would do nothing",
		leastConfig + "users: {accounts: {ada: 1001}}":           "nor UID:GID",
		leastConfig + "users: {shared: '4294967295:1'}":          "nor UID:GID",
		leastConfig + "isolation: docker":                        "auto, cgroup or watch",
		leastConfig + "cgroup: {path: heddle}":                   "cgroup.path",
		leastConfig + "isolation: watch\ncgroup: {capCPU: true}": "would do nothing",
	} {
		_, err := loadConfig(t, t.TempDir(), text)
		wantWords(t, fmt.Sprint(err), "config.yaml", want)
	}
}

func TestDirectoryIsNotTakenForACgroup(t *testing.T) {
	r := newRig(t)
	r.config.Isolation, r.config.Cgroup.Path = "", t.TempDir()
	wantWords(t, fmt.Sprint(nodemanager.Run(r.Context(), r.config)), "asks for cgroup isolation")
	if entries, _ := os.ReadDir(r.config.Cgroup.Path); len(entries) > 0 {
		t.Errorf("it now holds %v", entries)
	}
}
