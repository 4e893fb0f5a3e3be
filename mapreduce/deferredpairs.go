package mapreduce

import (
	"fmt"

	"github.com/heddle/heddle/internal/mr/engine/ordered"
	"github.com/heddle/heddle/internal/mr/task"
)

// deferredPairs are those for the folders that a task has no memory to keep open.
// They wait on the scratch disk, and come back folder by folder in their own order.
type deferredPairs[K, V any] struct {
	codec   ordered.Codec[folderPair[K, V]]
	groups  *task.Groups
	folders []string
	numbers map[string]uint32 // positions in folders
	encoded []byte
}

type folderPair[K, V any] struct {
	key   K
	value V
}

func (d *deferredPairs[K, V]) add(folder string, key K, value V) error {
	number, known := d.numbers[folder]
	if !known {
		number = uint32(len(d.folders))
		d.numbers[folder], d.folders = number, append(d.folders, folder)
	}
	d.encoded = d.codec.Append(d.encoded[:0], folderPair[K, V]{key, value})
	return d.groups.Add(number, d.encoded)
}

func (d *deferredPairs[K, V]) replay(write func(folder string, key K, value V) error) error {
	return d.groups.Replay(func(number uint32, encoded []byte) error {
		pair, err := d.codec.Decode(encoded)
		if err != nil {
			return fmt.Errorf("read back a pair for the folder %q: %w", d.folders[number], err)
		}
		return write(d.folders[number], pair.key, pair.value)
	})
}
