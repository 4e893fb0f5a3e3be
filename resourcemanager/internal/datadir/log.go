package datadir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	"github.com/zeebo/xxh3"
	"go.etcd.io/bbolt"
)

const (
	// TermKey is where Raft keeps its term.
	TermKey = "CurrentTerm"
	// VoteTermKey is where Raft keeps the last term in which it voted.
	VoteTermKey = "LastVoteTerm"
	// VoteFromKey has the entry as of which the owner was admitted to copy the log, if it was.
	VoteFromKey = "HeddleVoteFrom"
)

// ErrNotFound means that a key has no value. Raft knows it by its text.
var ErrNotFound = errors.New("not found")

var msgpack = new(codec.MsgpackHandle)

// entrySum goes in an entry's Extensions, which Raft carries and does not read.
func entrySum(entry *raft.Log) []byte {
	header := append(binary.BigEndian.AppendUint64(number(entry.Index), entry.Term), byte(entry.Type))
	return number(xxh3.HashSeed(entry.Data, xxh3.Hash(header)))
}

func encodeEntry(entry raft.Log) (value []byte, _ error) {
	entry.Extensions = entrySum(&entry)
	err := codec.NewEncoderBytes(&value, msgpack).Encode(&entry)
	return value, err
}

func decodeEntry(key, value []byte, entry *raft.Log) error {
	if len(key) != 8 {
		return errors.New("an entry has no index")
	}
	index := binary.BigEndian.Uint64(key)
	*entry = raft.Log{}
	if err := codec.NewDecoderBytes(value, msgpack).Decode(entry); err != nil || entry.Index != index || !isWellFormed(entry) {
		return fmt.Errorf("entry %d is malformed", index)
	}
	// Release 0.1.0 wrote none.
	if len(entry.Extensions) > 0 && !bytes.Equal(entry.Extensions, entrySum(entry)) {
		return fmt.Errorf("entry %d does not match its checksum", index)
	}
	return nil
}

// isWellFormed finds the entries on which Raft would panic.
func isWellFormed(entry *raft.Log) bool {
	switch entry.Type {
	case raft.LogCommand, raft.LogNoop, raft.LogBarrier:
		return true
	case raft.LogConfiguration:
		return codec.NewDecoderBytes(entry.Data, msgpack).Decode(new(raft.Configuration)) == nil
	default:
		return false
	}
}

// FirstIndex implements [raft.LogStore].
func (d *Dir) FirstIndex() (index uint64, _ error) {
	err := d.access(false, func(tx *bbolt.Tx) error {
		index = indexAt(tx.Bucket([]byte(logBucket)).Cursor().First())
		return nil
	})
	return index, err
}

func indexAt(key, _ []byte) uint64 {
	if key == nil {
		return 0
	}
	return binary.BigEndian.Uint64(key)
}

// LastIndex implements [raft.LogStore].
func (d *Dir) LastIndex() (uint64, error) { return d.lastIndex.Load(), nil }

// GetLog implements [raft.LogStore].
func (d *Dir) GetLog(index uint64, entry *raft.Log) error {
	return d.access(false, func(tx *bbolt.Tx) error {
		key := number(index)
		value := tx.Bucket([]byte(logBucket)).Get(key)
		if value == nil {
			return raft.ErrLogNotFound
		}
		if err := decodeEntry(key, bytes.Clone(value), entry); err != nil {
			return lossf(d.join(logFile), "is damaged: %v", err)
		}
		return nil
	})
}

// StoreLog implements [raft.LogStore].
func (d *Dir) StoreLog(entry *raft.Log) error { return d.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements [raft.LogStore].
func (d *Dir) StoreLogs(entries []*raft.Log) error {
	return d.updateLog(func(t *transaction) error {
		for _, entry := range entries {
			value, err := encodeEntry(*entry)
			if err == nil {
				err = t.put(logBucket, number(entry.Index), value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// DeleteRange implements [raft.LogStore].
func (d *Dir) DeleteRange(first, last uint64) error {
	return d.updateLog(func(t *transaction) error {
		log := t.Bucket([]byte(logBucket))
		var keys [][]byte
		cursor := log.Cursor()
		for key, value := cursor.Seek(number(first)); key != nil && indexAt(key, value) <= last; key, value = cursor.Next() {
			t.sum -= pairSum(logBucket, key, value)
			keys = append(keys, key)
		}
		for _, key := range keys {
			if err := log.Delete(key); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *Dir) updateLog(change func(*transaction) error) error {
	d.changingLog.Lock()
	defer d.changingLog.Unlock()
	if err := d.update(change); err != nil {
		return err
	}
	return d.access(false, func(tx *bbolt.Tx) error {
		d.lastIndex.Store(indexAt(tx.Bucket([]byte(logBucket)).Cursor().Last()))
		return nil
	})
}

// Get implements [raft.StableStore].
func (d *Dir) Get(key []byte) (value []byte, _ error) {
	err := d.access(false, func(tx *bbolt.Tx) error {
		value = bytes.Clone(tx.Bucket([]byte(stableBucket)).Get(key))
		return nil
	})
	if err == nil && value == nil {
		err = ErrNotFound
	}
	return value, err
}

// Set implements [raft.StableStore].
func (d *Dir) Set(key, value []byte) error { return d.SetAll(map[string][]byte{string(key): value}) }

// SetAll sets several values, all or none. It writes nothing if they are set
// already, so that Raft can start on a full disk.
func (d *Dir) SetAll(values map[string][]byte) error {
	unchanged := true
	for key, value := range values {
		old, err := d.Get([]byte(key))
		unchanged = unchanged && err == nil && bytes.Equal(old, value)
	}
	if unchanged {
		return nil
	}
	return d.update(func(t *transaction) error {
		for key, value := range values {
			if err := t.put(stableBucket, []byte(key), value); err != nil {
				return err
			}
		}
		return nil
	})
}

// GetUint64 implements [raft.StableStore]. A key with no value gives zero.
func (d *Dir) GetUint64(key []byte) (uint64, error) {
	switch value, err := d.Get(key); {
	case errors.Is(err, ErrNotFound):
		return 0, nil
	case err != nil:
		return 0, err
	case len(value) != 8:
		return 0, lossf(d.join(logFile), "is damaged: %s is not a number", key)
	default:
		return binary.BigEndian.Uint64(value), nil
	}
}

// SetUint64 implements [raft.StableStore].
func (d *Dir) SetUint64(key []byte, value uint64) error {
	if old, err := d.GetUint64(key); err != nil || old == value {
		return err
	}
	return d.Set(key, number(value))
}
