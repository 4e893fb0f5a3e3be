package runs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	// EntrySize is the width of an entry of the index.
	EntrySize = 48

	formatVersion = 1
)

// A Segment describes the records of one partition of a file.
type Segment struct {
	Partition int
	Offset    int64 // in the file
	Size      int64 // as stored
	RawSize   int64 // of the encoded records, before compression
	Records   int64

	largestBlock uint32 // the most stored bytes in one block's payload
	inflated     uint16 // the most raw bytes in one compressed block
	checksum     uint32 // of the last block
}

// ReadBuffer is the least buffer that NewReader needs for the segment.
func (s Segment) ReadBuffer() int {
	return s.InflateBuffer() + blockHeaderSize + int(s.largestBlock)
}

// InflateBuffer is the least buffer that NewMemoryReader needs for the segment.
func (s Segment) InflateBuffer() int { return int(s.inflated) }

// EntryOffset is where in a file the entry of a partition starts.
func EntryOffset(partition int) int64 { return int64(partition) * EntrySize }

func (s Segment) appendEntry(dst []byte, digest uint64) []byte {
	le := binary.LittleEndian
	dst = le.AppendUint16(dst, formatVersion)
	dst = le.AppendUint16(dst, s.inflated)
	dst = le.AppendUint32(dst, s.largestBlock)
	dst = le.AppendUint64(dst, uint64(s.Offset))
	dst = le.AppendUint64(dst, uint64(s.Size))
	dst = le.AppendUint64(dst, uint64(s.RawSize))
	dst = le.AppendUint64(dst, uint64(s.Records))
	dst = le.AppendUint32(dst, s.checksum)
	return le.AppendUint32(dst, entryChecksum(dst[len(dst)-(EntrySize-4):], s.Partition, digest))
}

func entryChecksum(fields []byte, partition int, digest uint64) uint32 {
	return checksum(uint32(digest)^uint32(digest>>32), fields) ^ uint32(partition)
}

// ParseEntry decodes the bytes found at EntryOffset(partition) in the file with
// the given digest.
func ParseEntry(entry []byte, partition int, digest uint64) (Segment, error) {
	le := binary.LittleEndian
	if len(entry) != EntrySize {
		return Segment{}, corruptf("the index entry of partition %d has %d of its %d bytes", partition, len(entry), EntrySize)
	}
	if le.Uint32(entry[44:]) != entryChecksum(entry[:44], partition, digest) {
		return Segment{}, corruptf("checksum mismatch in the index entry of partition %d", partition)
	}
	if v := le.Uint16(entry); v != formatVersion {
		return Segment{}, fmt.Errorf("%w: version %d, where this program reads %d", ErrVersion, v, formatVersion)
	}
	s := Segment{
		Partition:    partition,
		inflated:     le.Uint16(entry[2:]),
		largestBlock: le.Uint32(entry[4:]),
		Offset:       int64(le.Uint64(entry[8:])),
		Size:         int64(le.Uint64(entry[16:])),
		RawSize:      int64(le.Uint64(entry[24:])),
		Records:      int64(le.Uint64(entry[32:])),
		checksum:     le.Uint32(entry[40:]),
	}
	if s.Offset|s.Size|s.RawSize|s.Records|(s.Offset+s.Size) < 0 || int64(s.largestBlock) > s.Size {
		return Segment{}, corruptf("impossible sizes in the index entry of partition %d", partition)
	}
	return s, nil
}

// ReadEntry looks a partition up in the index of the file with the given digest.
func ReadEntry(file io.ReaderAt, partition int, digest uint64) (Segment, error) {
	entry := make([]byte, EntrySize)
	n, err := file.ReadAt(entry, EntryOffset(partition))
	if err != nil && !errors.Is(err, io.EOF) {
		return Segment{}, err
	}
	return ParseEntry(entry[:n], partition, digest)
}
