// Package state keeps what a NodeManager must remember across a restart:
//
//	node.json                     the format's version, and who the node is
//	node.lock                     held while a NodeManager runs
//	credentials.pem               the node's credentials, once they are renewed
//	resourcemanagers.checked      the addresses of those added to the cluster
//	yarn-ports.json               the free ports that the YARN front has taken
//	containers/ID/container.json  a container whose token is spent
//	containers/ID/files/          the ends of the files in its log folder, once it has ended
//	containers/ID/...             the files of its shim
//
// All but the logs carry checksums. A container's folder stays until its
// application ends. It is not synced: no container survives a loss of power.
package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/gofrs/flock"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/base/lockfile"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager/internal/cache"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	// version covers everything in the directory, the shims' files too.
	version       = 1
	nodeFile      = "node.json"
	containerFile = "container.json"
)

// Node is who a node is to its cluster.
type Node struct {
	Name        string `json:"name"`
	StateID     string `json:"stateId"`
	ClusterID   int64  `json:"clusterId"`
	Incarnation uint64 `json:"incarnation"`
}

type storedNode struct {
	Version int `json:"version"`
	Node
}

// Container is a container that the node has taken on.
type Container struct {
	ID          uint64      `json:"id"`
	Application string      `json:"application"`
	Memory      int64       `json:"memory"`
	MilliCPUs   int64       `json:"milliCpus"`
	WorkDir     workdir.Dir `json:"workDir"`
	// GPUs are the names of its devices.
	GPUs []string `json:"gpus,omitempty"`
	// Cached is what it needs of the cache while it runs.
	Cached []cache.Item `json:"cached,omitempty"`
	// FileKey signs requests to a front for its application's served files.
	FileKey []byte `json:"fileKey,omitempty"`
	Exit    *Exit  `json:"exit,omitempty"`
	// LogsStored says that its logs are in the cluster store.
	LogsStored bool `json:"logsStored,omitempty"`
	// Unreadable says why nothing but the ID is known.
	Unreadable error `json:"-"`
}

// Exit is how a container ended.
type Exit struct {
	Cause       heddlev1.ExitCause `json:"cause"`
	Code        int32              `json:"code"`
	Diagnostics string             `json:"diagnostics"`
	PeakMemory  int64              `json:"peakMemory"`
	CPUMillis   int64              `json:"cpuMillis"`
	// MemoryTime is in MiB-milliseconds.
	MemoryTime int64 `json:"memoryTime,omitempty"`
}

// A Dir is a state directory that this process has to itself.
type Dir struct {
	path    string
	lock    *flock.Flock
	durable bool

	mu sync.Mutex
	// node is what the node's file should hold.
	node Node
}

// Open locks a state directory, and makes it if need be. Unless it is durable,
// a loss of power may make the node a new one.
func Open(path string, durable bool) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("stateDir: %w", err)
	}
	lock, err := lockfile.Take(filepath.Join(path, "node.lock"))
	if errors.Is(err, lockfile.ErrHeld) {
		return nil, fmt.Errorf("stateDir %s is in use by another NodeManager", path)
	} else if err != nil {
		return nil, fmt.Errorf("stateDir: %w", err)
	}
	return &Dir{path: path, lock: lock, durable: durable}, nil
}

// Close gives up the lock.
func (d *Dir) Close() error { return d.lock.Close() }

// LoadNode returns the stored node, after storing a new one if there is none.
func (d *Dir) LoadNode(name string) (Node, error) {
	path := filepath.Join(d.path, nodeFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 && !d.durable {
		node := Node{Name: name, StateID: rand.Text()}
		return node, d.SaveNode(node)
	}
	if err != nil {
		return Node{}, err
	}
	var stored storedNode
	err = checksum.UnmarshalJSON(data, "version", &stored)
	switch {
	case stored.Version > version:
		return Node{}, fmt.Errorf("%s has format %d, and this Heddle reads up to %d: run a newer one", path, stored.Version, version)
	case err != nil || stored.Version < 1 || stored.StateID == "":
		return Node{}, fmt.Errorf("%s %w: remove it, and the node joins anew", path, checksum.ErrDamaged)
	case stored.Name != name:
		return Node{}, fmt.Errorf("%s belongs to node %s, but the credentials are those of %s", path, stored.Name, name)
	}
	d.node = stored.Node
	return stored.Node, nil
}

// SaveNode replaces the stored node.
func (d *Dir) SaveNode(node Node) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.node = node
	return d.saveNode()
}

// Repair stores the node again if its file has been removed, so that the next
// start does not take it for a new node and give up its containers.
func (d *Dir) Repair() (repaired bool, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := os.Stat(filepath.Join(d.path, nodeFile)); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return false, err
	}
	// The lock's file has most likely gone too.
	unlockErr := d.lock.Unlock()
	_, lockErr := d.lock.TryLock()
	return true, errors.Join(unlockErr, lockErr, d.saveNode())
}

func (d *Dir) saveNode() error {
	return save(filepath.Join(d.path, nodeFile), storedNode{Version: version, Node: d.node}, d.durable)
}

func (d *Dir) containers() string { return filepath.Join(d.path, "containers") }

// ContainerDir is a container's folder.
func (d *Dir) ContainerDir(id uint64) string {
	return filepath.Join(d.containers(), strconv.FormatUint(id, 10))
}

// SaveContainer replaces a container's record.
func (d *Dir) SaveContainer(c Container) error {
	if err := os.MkdirAll(d.ContainerDir(c.ID), 0o700); err != nil {
		return err
	}
	return save(filepath.Join(d.ContainerDir(c.ID), containerFile), c, false)
}

// RemoveContainer removes a container's folder.
func (d *Dir) RemoveContainer(id uint64) error { return os.RemoveAll(d.ContainerDir(id)) }

// LoadContainers returns the stored containers. Of one whose record is missing
// or damaged, only the ID is known.
func (d *Dir) LoadContainers() ([]Container, error) {
	entries, err := os.ReadDir(d.containers())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var containers []Container
	for _, entry := range entries {
		id, err := strconv.ParseUint(entry.Name(), 10, 64)
		if err != nil || !entry.IsDir() {
			continue
		}
		c, err := d.loadContainer(id)
		if err != nil {
			c = Container{ID: id, Unreadable: err}
		}
		containers = append(containers, c)
	}
	return containers, nil
}

func (d *Dir) loadContainer(id uint64) (c Container, _ error) {
	path := filepath.Join(d.ContainerDir(id), containerFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	if err := checksum.UnmarshalJSON(data, "id", &c); err != nil {
		return c, fmt.Errorf("%s %w", path, err)
	}
	if c.ID != id {
		return c, fmt.Errorf("%s is that of container %d", path, c.ID)
	}
	return c, nil
}

func save[T storedNode | Container | Ports](path string, value T, durable bool) error {
	data, err := checksum.MarshalJSON(value)
	if err != nil {
		return err
	}
	target, err := storage.Parse(path)
	if err != nil {
		return err
	}
	return storage.WriteFile(context.Background(), storage.Local{SkipSync: !durable}, target, append(data, '\n'))
}
