package datadir

import (
	"encoding/binary"
	"errors"
	"io"
	"runtime/debug"

	"github.com/zeebo/xxh3"
	"go.etcd.io/bbolt"
)

const (
	logBucket    = "logs"
	stableBucket = "conf"
	checksumKey  = "HeddleChecksum"
)

// A statedChecksum is the sum of [pairSum] over all other pairs in raft.db, so a
// transaction updates it from the pairs that it touches. It counts only if its
// transaction is the file's last: release 0.1.0 writes without updating it.
type statedChecksum struct{ transaction, sum uint64 }

func parseChecksum(value []byte) statedChecksum {
	if len(value) != 16 {
		return statedChecksum{}
	}
	return statedChecksum{binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:])}
}

func (c statedChecksum) bytes() []byte {
	return binary.BigEndian.AppendUint64(number(c.transaction), c.sum)
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func pairSum(bucket string, key, value []byte) uint64 {
	return xxh3.HashSeed(value, xxh3.HashSeed(key, xxh3.HashString(bucket)))
}

// A transaction changes raft.db and its checksum together.
type transaction struct {
	*bbolt.Tx
	sum uint64
}

// adopt begins the checksum of a file that has none, given the sum of its pairs.
func (t *transaction) adopt(sum uint64) error {
	t.sum = sum
	_, logErr := t.CreateBucketIfNotExists([]byte(logBucket))
	_, stableErr := t.CreateBucketIfNotExists([]byte(stableBucket))
	return errors.Join(logErr, stableErr)
}

func (t *transaction) put(bucket string, key, value []byte) error {
	b := t.Bucket([]byte(bucket))
	if old := b.Get(key); old != nil {
		t.sum -= pairSum(bucket, key, old)
	}
	t.sum += pairSum(bucket, key, value)
	return b.Put(key, value)
}

func (d *Dir) update(change func(*transaction) error) error {
	return d.access(true, func(tx *bbolt.Tx) error {
		t, id := &transaction{Tx: tx}, uint64(tx.ID())
		if stable := tx.Bucket([]byte(stableBucket)); stable != nil {
			t.sum = parseChecksum(stable.Get([]byte(checksumKey))).sum
		}
		if err := change(t); err != nil {
			return err
		}
		if err := tx.Bucket([]byte(stableBucket)).Put([]byte(checksumKey), statedChecksum{id, t.sum}.bytes()); err != nil {
			return err
		}
		d.db.NoSync = d.SkipSync != nil && d.SkipSync() // Bolt reads it only under the lock that tx holds.
		if err := tx.Commit(); err != nil {
			return err
		}
		d.progress.change(func(p *progress) {
			p.Transaction = max(p.Transaction, id)
			d.committed.Store(p.Transaction)
		})
		return nil
	})
}

// access turns Bolt's panics and memory faults into errors. They come from a file
// that is damaged or cut while it is open.
func (d *Dir) access(writable bool, use func(*bbolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = lossf(d.join(logFile), "was damaged while in use: %v", cause)
		}
	}()
	if err := d.checkHeaders(); err != nil {
		return lossf(d.join(logFile), "was damaged while in use: %v", err)
	}
	expected := d.committed.Load()
	if writable {
		expected++
	}
	tx, err := d.db.Begin(writable)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It has nothing to do after a commit.
	if uint64(tx.ID()) < expected {
		return lossf(d.join(logFile), "lost its last transactions while in use")
	}
	return use(tx)
}

// checkHeaders goes ahead of Bolt, which reads them under locks that a panic would
// leave held. One of the two may be in the middle of being written.
func (d *Dir) checkHeaders() error {
	_, first := readMeta(d.file, 0)
	_, second := readMeta(d.file, d.pageSize)
	if errors.Is(second, io.EOF) || first != nil && second != nil {
		return second
	}
	return nil
}
