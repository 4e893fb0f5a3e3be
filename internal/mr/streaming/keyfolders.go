package streaming

import (
	"encoding/binary"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/heddle/heddle/internal/mr/task"
)

const (
	// maxFolders keeps a task's result, which lists its files, within one message.
	maxFolders = 30_000
	// maxFolderBytes is the longest key of an object on S3.
	maxFolderBytes = 1024
)

// keyFolders writes one part in each folder that a key names. Keys may come in
// any order, so records wait on the scratch disk, and then one part is open at a time.
type keyFolders struct {
	attempt *task.Attempt
	newPart func(folder string) *part

	groups  *task.Groups // nil until the first record
	folders []string
	numbers map[string]uint32 // positions in folders
	record  []byte            // the key's length, the key and the value
}

func (k *keyFolders) write(key, value []byte) (err error) {
	number, known := k.numbers[string(key)]
	if !known {
		if number, err = k.number(string(key)); err != nil {
			return err
		}
	}
	k.record = append(append(binary.BigEndian.AppendUint16(k.record[:0], uint16(len(key))), key...), value...)
	return k.groups.Add(number, k.record)
}

// number finds the folder of a key that is new, or that spells one as "a//b/" does.
func (k *keyFolders) number(key string) (_ uint32, err error) {
	if len(key) > maxFolderBytes || !filepath.IsLocal(key) || strings.Contains(key, "\x00") {
		return 0, task.Permanent(fmt.Errorf(
			"the key %.200q cannot name a folder: that needs a relative path of 1 to %d bytes that stays in the output", key, maxFolderBytes))
	}
	folder := path.Clean(key)
	if number, known := k.numbers[folder]; known {
		return number, nil
	}
	if len(k.folders) == maxFolders {
		return 0, task.Permanent(fmt.Errorf("a task's keys name more than %d folders: use more reducers", maxFolders))
	}
	if k.groups == nil {
		k.numbers = map[string]uint32{}
		k.groups, err = k.attempt.NewGroups()
	}
	k.numbers[folder], k.folders = uint32(len(k.folders)), append(k.folders, folder)
	return k.numbers[folder], err
}

func (k *keyFolders) close() error {
	if k.groups == nil {
		return nil
	}
	open, current := k.newPart(k.folders[0]), uint32(0)
	err := k.groups.Replay(func(number uint32, record []byte) error {
		if number != current {
			if err := open.close(); err != nil {
				return err
			}
			open, current = k.newPart(k.folders[number]), number
		}
		length, pair := binary.BigEndian.Uint16(record), record[2:]
		return open.write(pair[:length], pair[length:])
	})
	if err != nil {
		return err
	}
	return open.close()
}
