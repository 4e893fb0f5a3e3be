// Package runs is the stored form of sorted, partitioned records: map outputs,
// spills and the intermediate files of a merge.
//
// A file is an index followed by one segment for each partition:
//
//	file    = entry{partitions} segment{partitions}
//	segment = block*
//	block   = checksum:u32 storedSize:u32 rawSize:u32 payload
//	payload = record+, compressed with S2 if storedSize < rawSize
//	record  = keySize:uvarint valueSize:uvarint key value
//
// Entries have a fixed width, so a reader reaches its partition with two range
// reads from a server that knows nothing of the format.
//
// Trust flows from the file's digest, which travels apart from the file. An
// entry's checksum covers the digest and the partition's number. A block's
// checksum continues that of the block before it, and the entry holds the last
// one. So damaged, missing and misplaced blocks all show, as does a segment of
// another file or partition. Checksums are CRC-32C; numbers are little-endian.
package runs

import (
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	// blockSize bounds the payload of a block, except that a larger record gets
	// a block to itself, which is never compressed.
	blockSize       = 32 << 10
	blockHeaderSize = 12

	// MaxRecord is the most bytes that a key and its value can have together.
	MaxRecord = 1 << 30
)

var (
	// ErrCorrupt marks data that is damaged, cut short or not what was asked for.
	ErrCorrupt = errors.New("corrupt intermediate data")
	// ErrVersion marks intact data in a format that this program does not know.
	ErrVersion = errors.New("unknown format of intermediate data")
	// ErrRecordTooLarge marks a record that is refused for its size.
	ErrRecordTooLarge = errors.New("record too large")
)

func corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

func checksum(sum uint32, data []byte) uint32 {
	// MakeTable builds this table once, on first use.
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// An Iterator yields records in order, once. It is the contract between all the
// layers of the engine.
type Iterator interface {
	// Next returns the next record. The slices are valid until the following
	// call and must not be changed or appended to. At the end, or after a failure,
	// ok is false and stays so.
	Next() (key, value []byte, ok bool)
	// Err tells, once Next has returned false, whether it was for a failure.
	// Some damage shows only at the end, so nothing that was computed from the
	// records may be published before Err has returned nil.
	Err() error
}

// Compare orders keys, with a result like that of bytes.Compare. A nil Compare
// means bytewise order, which is much faster than passing bytes.Compare.
type Compare func(a, b []byte) int
