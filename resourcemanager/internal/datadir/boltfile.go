package datadir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// Bolt trusts its file: it maps it into memory and follows its page numbers, so a
// damaged one can crash the process or loop for ever. This file walks the same
// pages with every bound checked, before Bolt is given them.

const (
	pageHeaderSize = 16
	elementSize    = 16
	bucketSize     = 16
	branchPage     = 0x01
	leafPage       = 0x02
	metaPage       = 0x04
	bucketElement  = 0x01
)

// A boltMeta is the start of each of a file's first two pages. Bolt writes them in turns.
type boltMeta struct {
	PageID                       uint64
	PageFlags                    uint16
	_                            [6]byte
	Magic, Version, PageSize, _  uint32
	Root, _, Freelist, PageCount uint64
	Transaction, Checksum        uint64
}

type boltFile struct {
	source io.ReaderAt
	boltMeta
	visited map[uint64]bool
}

func readMeta(source io.ReaderAt, offset int64) (meta boltMeta, _ error) {
	raw := make([]byte, binary.Size(meta))
	if _, err := source.ReadAt(raw, offset); err != nil {
		return meta, fmt.Errorf("its header cannot be read: %w", err)
	}
	_, err := binary.Decode(raw, binary.NativeEndian, &meta)
	hash := fnv.New64a()
	hash.Write(raw[pageHeaderSize : len(raw)-8])
	if err != nil || meta.Checksum != hash.Sum64() || meta.PageFlags != metaPage || meta.PageID != meta.Transaction%2 {
		return meta, errors.New("its header does not match its checksum")
	}
	return meta, nil
}

// openBolt needs both headers whole. Bolt would take the older one if the newer
// were damaged, and so drop the last transaction.
func openBolt(source io.ReaderAt, size int64) (*boltFile, error) {
	meta, err := readMeta(source, 0)
	if err != nil {
		return nil, err
	}
	other, err := readMeta(source, int64(meta.PageSize))
	if err != nil {
		return nil, err
	}
	if other.Transaction > meta.Transaction {
		meta = other
	}
	if needed := int64(meta.PageCount) * int64(meta.PageSize); size < needed {
		return nil, fmt.Errorf("it is cut short: it has %d bytes of %d", size, needed)
	}
	return &boltFile{source: source, boltMeta: meta, visited: map[uint64]bool{}}, nil
}

// walk visits every pair of every top-level bucket, in key order, and returns the buckets' names.
func (f *boltFile) walk(visit func(bucket string, key, value []byte) error) (buckets []string, _ error) {
	err := f.walkTree(f.Root, nil, nil, func(flags uint32, name, header []byte) error {
		if flags != bucketElement || len(header) < bucketSize {
			return errors.New("its list of buckets is malformed")
		}
		buckets = append(buckets, string(name))
		visitPair := func(flags uint32, key, value []byte) error {
			if flags != 0 {
				return errors.New("a pair has unknown flags")
			}
			return visit(string(name), key, value)
		}
		if root := binary.NativeEndian.Uint64(header); root != 0 {
			return f.walkTree(root, nil, nil, visitPair)
		}
		return f.walkPage(header[bucketSize:], nil, nil, visitPair) // A small bucket lies within its parent.
	})
	return buckets, err
}

type visitor func(flags uint32, key, value []byte) error

// walkTree visits the pairs under a page, whose keys must be at least low and less than high. Nil is no bound.
func (f *boltFile) walkTree(id uint64, low, high []byte, visit visitor) error {
	if id < 2 || id >= f.PageCount {
		return fmt.Errorf("it refers to page %d of %d", id, f.PageCount)
	}
	header := make([]byte, pageHeaderSize)
	if _, err := f.source.ReadAt(header, int64(id)*int64(f.PageSize)); err != nil {
		return err
	}
	count := 1 + uint64(binary.NativeEndian.Uint32(header[12:]))
	if binary.NativeEndian.Uint64(header) != id || id+count > f.PageCount {
		return fmt.Errorf("page %d has a wrong header", id)
	}
	for part := range count {
		if f.visited[id+part] {
			return fmt.Errorf("page %d is used twice", id+part)
		}
		f.visited[id+part] = true
	}
	page := make([]byte, count*uint64(f.PageSize))
	if _, err := f.source.ReadAt(page, int64(id)*int64(f.PageSize)); err != nil {
		return err
	}
	return f.walkPage(page, low, high, visit)
}

func (f *boltFile) walkPage(page, low, high []byte, visit visitor) error {
	elements, isBranch, err := parsePage(page)
	if err != nil {
		return err
	}
	for i, e := range elements {
		next := high
		if i+1 < len(elements) {
			next = elements[i+1].key
		}
		if bytes.Compare(e.key, low) < 0 || next != nil && bytes.Compare(e.key, next) >= 0 {
			return errors.New("its keys are out of order")
		}
		if isBranch {
			err = f.walkTree(e.child, e.key, next, visit)
		} else {
			err = visit(e.flags, e.key, e.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// An element is a key with its value in a leaf, or with its child page in a branch.
type element struct {
	flags      uint32
	key, value []byte
	child      uint64
}

func parsePage(page []byte) (elements []element, isBranch bool, _ error) {
	errMalformed := errors.New("a page is malformed")
	if len(page) < pageHeaderSize {
		return nil, false, errMalformed
	}
	kind, count := binary.NativeEndian.Uint16(page[8:]), int(binary.NativeEndian.Uint16(page[10:]))
	isBranch = kind == branchPage && count > 0
	if !isBranch && kind != leafPage || pageHeaderSize+count*elementSize > len(page) {
		return nil, false, errMalformed
	}
	for i := range count {
		// Offsets count from the element itself.
		rest := page[pageHeaderSize+i*elementSize:]
		word := func(n int) uint64 { return uint64(binary.NativeEndian.Uint32(rest[4*n:])) }
		e, offset, keySize, valueSize := element{flags: uint32(word(0))}, word(1), word(2), word(3)
		if isBranch {
			e, offset, keySize, valueSize = element{child: binary.NativeEndian.Uint64(rest[8:])}, word(0), word(1), 0
		}
		if keySize == 0 || offset+keySize+valueSize > uint64(len(rest)) {
			return nil, false, errMalformed
		}
		e.key, e.value = rest[offset:][:keySize], rest[offset+keySize:][:valueSize]
		elements = append(elements, e)
	}
	return elements, isBranch, nil
}
