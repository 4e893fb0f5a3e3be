package task

import (
	"crypto/rand"
	"encoding/binary"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/sorter"
)

// Groups brings together the records of each numbered group, in bounded memory.
// Its files go with the attempt's directory.
type Groups struct {
	attempt *Attempt
	dir     string
	memory  []byte
	sorter  *sorter.Sorter
	added   uint64
	key     [12]byte // the group, and then added
}

// NewGroups takes an eighth of the heap, since the attempt's buffer is in use.
func (a *Attempt) NewGroups() (*Groups, error) {
	const maxBytes = 256 << 20
	dir, err := a.Dir()
	if err != nil {
		return nil, err
	}
	g := &Groups{attempt: a, dir: dir, memory: make([]byte, min(maxBytes, HeapBytes(a.Host.Job)/8))}
	g.sorter, err = sorter.New(a.ctx, sorter.Config{Memory: g.memory, Dir: dir, Partitions: 1, Compression: runs.Auto, Progress: a.Progress})
	return g, err
}

// Add copies a record.
func (g *Groups) Add(group uint32, record []byte) error {
	binary.BigEndian.PutUint32(g.key[:], group)
	binary.BigEndian.PutUint64(g.key[4:], g.added)
	g.added++
	return g.sorter.Add(0, g.key[:], record)
}

// Replay visits the groups in order, and each one's records as they were added. Nothing may be added after it.
func (g *Groups) Replay(visit func(group uint32, record []byte) error) error {
	defer g.sorter.Close()
	path := filepath.Join(g.dir, "groups-"+rand.Text())
	sorted, err := g.sorter.Finish(path)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	segment, err := runs.ReadEntry(file, 0, sorted.Digest)
	if err != nil {
		return err
	}
	records := runs.NewReader(g.attempt.ctx, file, segment, g.memory)
	for key, record, ok := records.Next(); ok; key, record, ok = records.Next() {
		g.attempt.Progress()
		if err := visit(binary.BigEndian.Uint32(key), record); err != nil {
			return err
		}
	}
	return records.Err()
}
