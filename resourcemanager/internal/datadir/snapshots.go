package datadir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/zeebo/xxh3"
)

const (
	metaFile    = "meta.json"
	stateFile   = "state.bin"
	snapshotKey = "HeddleSnapshot"
)

// A snapshotNote is what raft.db records of the newest snapshot. Raft itself keeps
// a checksum of the state in the metadata, but none of the metadata.
type snapshotNote struct {
	ID      string `json:"id"`
	MetaSum uint64 `json:"metaSum"`
}

type snapshot struct {
	meta raft.SnapshotMeta
	note snapshotNote
}

// parseSnapshotID takes apart the name of a finished snapshot's folder. Any other gives zeros.
func parseSnapshotID(id string) (term, index, millis uint64) {
	if _, err := fmt.Sscanf(id+"\n", "%d-%d-%d\n", &term, &index, &millis); err != nil {
		return 0, 0, 0
	}
	return term, index, millis
}

func compareSnapshots(a, b string) int {
	termA, indexA, millisA := parseSnapshotID(a)
	termB, indexB, millisB := parseSnapshotID(b)
	return cmp.Or(cmp.Compare(termA, termB), cmp.Compare(indexA, indexB), cmp.Compare(millisA, millisB))
}

// readNewestSnapshot returns nil if there is none. An older one is never used,
// since the log may no longer reach back to it.
func readNewestSnapshot(dir string) (*snapshot, error) {
	entries, err := os.ReadDir(filepath.Join(dir, snapshotsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ids := []string{""}
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	newest := slices.MaxFunc(ids, compareSnapshots)
	if newest == "" {
		return nil, nil
	}
	s, _, err := readSnapshot(dir, newest)
	return s, err
}

func readSnapshot(dir, id string) (_ *snapshot, state []byte, _ error) {
	metaPath, statePath := filepath.Join(dir, snapshotsDir, id, metaFile), filepath.Join(dir, snapshotsDir, id, stateFile)
	text, err := readStored(metaPath)
	if err != nil {
		return nil, nil, err
	}
	var meta struct {
		raft.SnapshotMeta
		CRC []byte
	}
	term, index, _ := parseSnapshotID(id)
	if json.Unmarshal(text, &meta) != nil || meta.Version != raft.SnapshotVersionMax ||
		meta.ID != id || meta.Term != term || meta.Index != index {
		return nil, nil, lossf(metaPath, "is damaged: it does not describe its snapshot")
	}
	if state, err = readStored(statePath); err != nil {
		return nil, nil, err
	}
	if int64(len(state)) != meta.Size || !bytes.Equal(number(crc64.Checksum(state, crc64.MakeTable(crc64.ECMA))), meta.CRC) {
		return nil, nil, lossf(statePath, "is damaged: it does not match the size and checksum in %s", metaPath)
	}
	return &snapshot{meta.SnapshotMeta, snapshotNote{id, xxh3.Hash(text)}}, state, nil
}

func readStored(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, lossf(path, "is missing")
	}
	return data, err
}

func (d *Dir) noteSnapshot(s *snapshot) error {
	note, err := json.Marshal(s.note)
	if err != nil {
		return err
	}
	return d.Set([]byte(snapshotKey), note)
}

// Snapshots returns Raft's snapshot store, which lists only the newest.
func (d *Dir) Snapshots() raft.SnapshotStore { return snapshotStore{d} }

type snapshotStore struct{ dir *Dir }

func (s snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if newest := s.dir.newest.Load(); newest != nil {
		return []*raft.SnapshotMeta{&newest.meta}, nil
	}
	return nil, nil
}

func (s snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	read, state, err := readSnapshot(s.dir.path, id)
	switch newest := s.dir.newest.Load(); {
	case newest == nil || newest.note.ID != id:
		return nil, nil, fmt.Errorf("a newer snapshot has replaced %s", id)
	case err != nil:
		return nil, nil, err
	case read.note != newest.note:
		return nil, nil, lossf(s.dir.join(snapshotsDir, id, metaFile), "is damaged: it does not match its checksum")
	default:
		return &read.meta, io.NopCloser(bytes.NewReader(state)), nil
	}
}

func (s snapshotStore) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.dir.snapshots.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	return snapshotSink{sink, s.dir}, nil
}

type snapshotSink struct {
	raft.SnapshotSink
	dir *Dir
}

// Close reads the snapshot back, before Raft drops the entries that it stands for.
func (s snapshotSink) Close() error {
	s.dir.adopting.Lock()
	defer s.dir.adopting.Unlock()
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	newest, err := readNewestSnapshot(s.dir.path)
	if err != nil || newest == nil {
		return cmp.Or(err, lossf(s.dir.join(snapshotsDir, s.ID()), "is missing"))
	}
	s.dir.newest.Store(newest)
	return s.dir.noteSnapshot(newest)
}
