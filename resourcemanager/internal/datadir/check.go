package datadir

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/hashicorp/raft"
)

// Check reads every file of a folder that is not in use, and changes none. It
// fails, with [IsLoss], if data is missing, damaged or out of date. Otherwise it
// passes on the newest snapshot and the entries after it. A folder that is missing
// or new has no data, and no error.
func Check(path, owner string, restore func(state []byte) error, apply func(*raft.Log)) (hasData bool, _ error) {
	var entries []*raft.Log
	found, err := inspect(path, owner, func(entry *raft.Log) { entries = append(entries, entry) })
	if err != nil {
		return false, err
	}
	var covered uint64
	if found.newest != nil {
		_, state, err := readSnapshot(path, found.newest.note.ID)
		if err == nil {
			err = restore(state)
		}
		if err != nil {
			return true, err
		}
		covered = found.newest.meta.Index
	}
	for _, entry := range entries {
		if entry.Index > covered {
			apply(entry)
		}
	}
	return found.hasData(), nil
}

// contents is what a reading of the whole folder found.
type contents struct {
	labelled bool
	progress progress
	newest   *snapshot

	// These are from raft.db. The entries from firstInRun to lastIndex have no gap.
	firstInRun, lastIndex uint64
	term, voteFrom        uint64
	noted                 snapshotNote
	// checksum is of the pairs as they were read, and stated is what the file says of itself.
	checksum uint64
	stated   statedChecksum
	// checksummed is false if the last writer kept no checksum.
	checksummed bool

	visit func(*raft.Log)
}

func (c *contents) hasData() bool { return c.lastIndex > 0 || c.newest != nil || c.voteFrom > 0 }

func inspect(path, owner string, visit func(*raft.Log)) (_ *contents, err error) {
	logPath := filepath.Join(path, logFile)
	lock := flock.New(logPath, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	waiting, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if _, err := lock.TryRLockContext(waiting, lockTimeout/20); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s is %w", path, ErrInUse)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}

	c := &contents{progress: readProgress(filepath.Join(path, progressName)), visit: visit}
	if c.labelled, err = checkLabel(path, owner); err != nil {
		return nil, err
	}
	if c.newest, err = readNewestSnapshot(path); err != nil {
		return nil, err
	}
	if err := c.readLog(logPath); err != nil {
		return nil, err
	}
	return c, c.checkSnapshot(path)
}

func (c *contents) readLog(path string) error {
	wasUsed := c.labelled || c.newest != nil || c.progress.Transaction > 0
	info, err := os.Stat(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case err != nil && !missing:
		return err
	case missing && wasUsed:
		return lossf(path, "is missing")
	case !missing && info.Size() == 0 && wasUsed:
		return lossf(path, "is empty")
	case missing || info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	bolt, err := openBolt(file, info.Size())
	var buckets []string
	if err == nil {
		buckets, err = bolt.walk(c.addPair)
	}
	if err != nil {
		return lossf(path, "is damaged: %v", err)
	}
	c.checksummed = c.stated.transaction == bolt.Transaction
	switch {
	case (wasUsed || len(buckets) > 0) && !slices.Equal(buckets, []string{stableBucket, logBucket}):
		return lossf(path, "is damaged: it holds no Raft log")
	case bolt.Transaction < c.progress.Transaction:
		return lossf(path, "is older than the files beside it: it ends at transaction %d of %d", bolt.Transaction, c.progress.Transaction)
	case c.checksummed && c.stated.sum != c.checksum, !c.checksummed && bolt.Transaction == c.progress.Transaction:
		return lossf(path, "is damaged: its content does not match its checksum")
	default:
		return nil
	}
}

func (c *contents) addPair(bucket string, key, value []byte) error {
	if bucket == stableBucket && string(key) == checksumKey {
		c.stated = parseChecksum(value)
		return nil
	}
	c.checksum += pairSum(bucket, key, value)
	switch {
	case bucket == logBucket:
		var entry raft.Log
		if err := decodeEntry(key, value, &entry); err != nil {
			return err
		}
		if c.lastIndex == 0 || entry.Index != c.lastIndex+1 {
			c.firstInRun = entry.Index
		}
		c.lastIndex = entry.Index
		c.visit(&entry)
	case string(key) == TermKey && len(value) == 8:
		c.term = binary.BigEndian.Uint64(value)
	case string(key) == VoteFromKey && len(value) == 8:
		c.voteFrom = binary.BigEndian.Uint64(value)
	case string(key) == snapshotKey:
		return json.Unmarshal(value, &c.noted)
	}
	return nil
}

// checkSnapshot holds the log and the newest snapshot against each other.
func (c *contents) checkSnapshot(path string) error {
	var newest snapshot
	if c.newest != nil {
		newest = *c.newest
	}
	switch snapshots := filepath.Join(path, snapshotsDir); {
	case newest.note.ID == c.noted.ID && newest.note != c.noted:
		return lossf(filepath.Join(snapshots, c.noted.ID, metaFile), "is damaged: it does not match its checksum")
	case compareSnapshots(newest.note.ID, c.noted.ID) < 0:
		return lossf(filepath.Join(snapshots, c.noted.ID), "is missing")
	case c.firstInRun > newest.meta.Index+1:
		return lossf(snapshots, "lacks the snapshot that leads up to entry %d, where the log begins", c.firstInRun)
	case !c.hasData() && c.term > 1:
		return lossf(snapshots, "has no snapshot, and the log is empty in term %d", c.term)
	case newest.meta.Term > c.term:
		return lossf(filepath.Join(path, logFile), "is older than the snapshot beside it: it ends in term %d, and the snapshot in term %d",
			c.term, newest.meta.Term)
	default:
		return nil
	}
}

const (
	// layout is the version of the folder. It changes when an earlier release could no longer use it.
	layout      = 1
	labelFile   = "label"
	labelFormat = "heddle resourcemanager layout %d name %q\n"
)

func writeLabel(dir, owner string) error {
	return renameio.WriteFile(filepath.Join(dir, labelFile), fmt.Appendf(nil, labelFormat, layout, owner), 0o600, renameio.WithTempDir(dir))
}

// checkLabel refuses a folder that is not the owner's to change.
func checkLabel(dir, owner string) (labelled bool, _ error) {
	path := filepath.Join(dir, labelFile)
	label, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var version int
	var named string
	switch _, err := fmt.Sscanf(string(label), labelFormat, &version, &named); {
	case version > layout:
		return false, fmt.Errorf(
			"%s states layout %d, and this build reads up to %d: a newer release of Heddle wrote it; upgrade this ResourceManager",
			path, version, layout)
	case err != nil:
		return false, lossf(path, "is damaged (if the folder is the dataDir of %s, it is enough to remove that file)", owner)
	case named != owner:
		return false, fmt.Errorf("%s says that the folder holds the data of %s, but these credentials are those of %s", path, named, owner)
	default:
		return true, nil
	}
}
