package yarnfront

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/heddle/heddle/internal/hadoop/vint"
	"github.com/heddle/heddle/nodemanager/internal/served"
)

// A map leaves its partitions one after another in output/NAME/file.out. The index beside it has an
// entry for each, and then the CRC-32 of all the entries in eight bytes.
const (
	entrySize     = 24
	checksumSize  = 8
	maxPartitions = 1 << 20
)

type indexEntry struct {
	Offset int64
	// RawLength is the partition's size before it was compressed.
	RawLength, Length int64
}

// A partition is what one map has for one reducer.
type partition struct {
	// header goes before its bytes in a reply.
	header         []byte
	file           string
	offset, length int64
}

func locate(files *served.Files, name string, reducer int64) (partition, error) {
	p := partition{file: "output/" + name + "/file.out"}
	index, size, err := files.Open(p.file + ".index")
	if err != nil {
		return p, fmt.Errorf("its index: %w", err)
	}
	defer index.Close()
	entry, err := readEntry(index, size, reducer)
	if err != nil {
		return p, err
	}
	data, size, err := files.Open(p.file)
	if err != nil {
		return p, err
	}
	data.Close()
	if entry.Length > size-entry.Offset {
		return p, fmt.Errorf("the file has %d bytes, so not %d from offset %d", size, entry.Length, entry.Offset)
	}
	p.offset, p.length = entry.Offset, entry.Length
	p.header = append(vint.Append(nil, int64(len(name))), name...)
	for _, number := range []int64{entry.Length, entry.RawLength, reducer} {
		p.header = vint.Append(p.header, number)
	}
	return p, nil
}

// readEntry checks a whole index, and returns one of its entries.
func readEntry(index io.ReaderAt, size, reducer int64) (entry indexEntry, _ error) {
	entries := size - checksumSize
	switch count := entries / entrySize; {
	case entries < 0 || entries%entrySize != 0:
		return entry, fmt.Errorf("its index is damaged: it has %d bytes", size)
	case count > maxPartitions:
		return entry, fmt.Errorf("it has %d partitions, but the limit is %d", count, maxPartitions)
	case reducer >= count:
		return entry, fmt.Errorf("it has %d partitions, so none for reducer %d", count, reducer)
	}
	var stated uint64
	actual := crc32.NewIEEE()
	_, err := io.CopyN(actual, io.NewSectionReader(index, 0, entries), entries)
	if err := errors.Join(err,
		binary.Read(io.NewSectionReader(index, entries, checksumSize), binary.BigEndian, &stated),
		binary.Read(io.NewSectionReader(index, reducer*entrySize, entrySize), binary.BigEndian, &entry),
	); err != nil {
		return entry, fmt.Errorf("read its index: %w", err)
	}
	if stated != uint64(actual.Sum32()) {
		return entry, errors.New("its index is damaged: the checksum is wrong")
	}
	if min(entry.Offset, entry.RawLength, entry.Length) < 0 {
		return entry, errors.New("its index is damaged: it has a negative number")
	}
	return entry, nil
}
