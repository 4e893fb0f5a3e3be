package mapreduce

import (
	"encoding/binary"
	"fmt"

	"github.com/heddle/heddle/internal/mr/engine/ordered"
	"github.com/heddle/heddle/internal/mr/task"
)

// deferredBlockBytes is how much of one folder's pairs is sorted as one record.
const deferredBlockBytes = 8 << 10

// deferredPairs are those for the folders that a task has no memory to keep open.
// They wait on the scratch disk, and come back folder by folder in their own order.
type deferredPairs[K, V any] struct {
	codec   ordered.Codec[folderPair[K, V]]
	groups  *task.Groups
	folders []string
	numbers map[string]uint32 // positions in folders
	encoded []byte

	// blocks has each folder's latest pairs, each after its length. They take held bytes, of at most memory.
	blocks       [][]byte
	held, memory int
}

type folderPair[K, V any] struct {
	key   K
	value V
}

func newDeferredPairs[K, V any](a *task.Attempt, codec ordered.Codec[folderPair[K, V]]) (*deferredPairs[K, V], error) {
	groups, err := a.NewGroups()
	return &deferredPairs[K, V]{codec: codec, groups: groups, numbers: map[string]uint32{}, memory: int(task.HeapBytes(a.Host.Job) / 16)}, err
}

func (d *deferredPairs[K, V]) add(folder string, key K, value V) error {
	number, known := d.numbers[folder]
	if !known {
		number = uint32(len(d.folders))
		d.numbers[folder], d.folders, d.blocks = number, append(d.folders, folder), append(d.blocks, nil)
	}
	d.encoded = d.codec.Append(d.encoded[:0], folderPair[K, V]{key, value})
	block := d.blocks[number]
	if len(block) > 0 && len(block)+binary.MaxVarintLen32+len(d.encoded) > deferredBlockBytes {
		if err := d.groups.Add(number, block); err != nil {
			return err
		}
		block = block[:0]
	}
	d.blocks[number] = append(binary.AppendUvarint(block, uint64(len(d.encoded))), d.encoded...)
	d.held += cap(d.blocks[number]) - cap(block)
	if d.held > d.memory {
		return d.flush()
	}
	return nil
}

func (d *deferredPairs[K, V]) flush() error {
	for number, block := range d.blocks {
		if len(block) == 0 {
			continue
		}
		if err := d.groups.Add(uint32(number), block); err != nil {
			return err
		}
	}
	clear(d.blocks)
	d.held = 0
	return nil
}

func (d *deferredPairs[K, V]) replay(write func(folder string, key K, value V) error) error {
	if err := d.flush(); err != nil {
		return err
	}
	return d.groups.Replay(func(number uint32, block []byte) error {
		for len(block) > 0 {
			length, n := binary.Uvarint(block)
			end := n + int(length)
			pair, err := d.codec.Decode(block[n:end])
			if err != nil {
				return fmt.Errorf("read back a pair for the folder %q: %w", d.folders[number], err)
			}
			if err := write(d.folders[number], pair.key, pair.value); err != nil {
				return err
			}
			block = block[end:]
		}
		return nil
	})
}
