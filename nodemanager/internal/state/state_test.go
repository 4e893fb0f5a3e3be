package state

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/base/checksum/damagetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantRightOrRefused loads a file whole, and then after each kind of damage.
func wantRightOrRefused[T any](t *testing.T, path string, want T, load func() (T, error)) {
	if got, err := load(); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("the whole file gives %+v, %v", got, err)
	}
	stored, err := os.ReadFile(path)
	must(t, err)
	for how, damaged := range damagetest.Copies(stored) {
		must(t, os.WriteFile(path, damaged, 0o600))
		got, err := load()
		if err == nil && !reflect.DeepEqual(got, want) || err != nil && !strings.Contains(err.Error(), path+" is damaged") {
			t.Fatalf("%s: got %+v, %v", how, got, err)
		}
	}
}

func TestDamageIsNeverApplied(t *testing.T) {
	dir, err := Open(t.TempDir(), true)
	must(t, err)
	defer dir.Close()
	node := Node{Name: "node-1", StateID: "STATE", ClusterID: 1700000000, Incarnation: 7}
	must(t, dir.SaveNode(node))
	wantRightOrRefused(t, filepath.Join(dir.path, nodeFile), node, func() (Node, error) { return dir.LoadNode("node-1") })

	ports := Ports{Calls: 40001, Shuffle: 40002}
	must(t, SavePorts(dir.path, ports))
	wantRightOrRefused(t, filepath.Join(dir.path, portsFile), ports, func() (Ports, error) { return LoadPorts(dir.path) })

	container := Container{ID: 12, Application: "application_1_0001", Memory: 1 << 30, WorkDir: "/data/1", Exit: &Exit{Code: 1}}
	must(t, dir.SaveContainer(container))
	wantRightOrRefused(t, filepath.Join(dir.ContainerDir(12), containerFile), container, func() (Container, error) {
		all, err := dir.LoadContainers()
		must(t, err)
		if len(all) != 1 || all[0].Unreadable != nil && all[0].WorkDir != "" {
			t.Fatalf("the containers are %+v", all)
		}
		return all[0], all[0].Unreadable
	})
}

// A NodeManager that is killed while it starts a shim leaves its lock with that child for a moment.
func TestOpenOutwaitsALockThatOutlastsItsNodeManager(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := t.TempDir()
		killed, err := Open(path, true)
		must(t, err)
		time.AfterFunc(time.Second, func() { killed.Close() })
		next, err := Open(path, true)
		must(t, err)
		must(t, next.Close())
	})
}
