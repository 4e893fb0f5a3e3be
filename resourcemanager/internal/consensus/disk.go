package consensus

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	// layout is the version of the data directory: which files it has, and how
	// Raft stores its log and snapshots in them.
	layout      = 1
	labelFile   = "label"
	labelFormat = "heddle resourcemanager layout %d name %q\n"
	historyKey  = "HeddleHistory"

	keptSnapshots = 2
	cachedEntries = 256
	lockPatience  = time.Second
)

type disk struct {
	stable    *raftboltdb.BoltStore
	log       raft.LogStore
	snapshots raft.SnapshotStore
}

func openDisk(dir, name string, logger hclog.Logger) (*disk, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make dataDir: %w", err)
	}
	if err := checkLabel(dir, name); err != nil {
		return nil, err
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:                    filepath.Join(dir, "raft.db"),
		BoltOptions:             &bbolt.Options{Timeout: lockPatience, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
		MsgpackUseNewTimeFormat: true,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another ResourceManager", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the Raft log in %s: %w", dir, err)
	}
	d := &disk{stable: bolt}
	if d.log, err = raft.NewLogCache(cachedEntries, bolt); err == nil {
		d.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, logger)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the snapshots in %s: %w", dir, err), bolt.Close())
	}
	return d, nil
}

func (d *disk) close() error { return d.stable.Close() }

func (d *disk) history() (h history, _ error) {
	data, err := d.stable.Get([]byte(historyKey))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return h, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	return h, err
}

func (d *disk) setHistory(h history) error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return d.stable.Set([]byte(historyKey), data)
}

// checkLabel refuses a directory that is not this voter's to change, and labels a new one.
func checkLabel(dir, name string) error {
	path := filepath.Join(dir, labelFile)
	label, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return renameio.WriteFile(path, fmt.Appendf(nil, labelFormat, layout, name), 0o600, renameio.WithTempDir(dir))
	}
	if err != nil {
		return err
	}
	var version int
	var owner string
	switch _, err := fmt.Sscanf(string(label), labelFormat, &version, &owner); {
	case version > layout:
		return fmt.Errorf("%s has layout %d, and this build reads up to %d: a newer release of Heddle wrote it; upgrade this ResourceManager", dir, version, layout)
	case err != nil:
		return fmt.Errorf("%s is not the label of a ResourceManager's dataDir: %w", path, err)
	case owner != name:
		return fmt.Errorf("%s holds the data of %s, but these credentials are those of %s", dir, owner, name)
	default:
		return nil
	}
}
