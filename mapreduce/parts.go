package mapreduce

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/engine/ordered"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
)

const (
	partBufferSize = 256 << 10

	// An open part of plain text takes little more than its buffers. A compressor,
	// an upload to S3 or a format that is not ours may hold many megabytes.
	plainPartBytes, heavyPartBytes = 1 << 20, 32 << 20
	maxOpenParts                   = 256
	// maxParts keeps a task's result, which lists its files, within one message.
	maxParts = 30_000
)

var errTooManyParts = task.Permanent(
	fmt.Errorf("a task writes more than %d parts: use more reducers, with the folder as the key", maxParts))

// parts are the files that one task writes for one Output.
type parts[K, V any] struct {
	Output[K, V]
	task *Task
	// Within the output, each file is root, the pair's folder, and name.
	root, name string

	open     []*part[K, V] // the one that was written last comes last
	deferred *deferredPairs[K, V]
	// unencodable is why pairs cannot be deferred, once that has been tried.
	unencodable error
	started     map[string]int
	total       int
}

func (p *parts[K, V]) write(key K, value V) error {
	folder := ""
	if p.Folder != nil {
		folder = p.Folder(key, value)
	}
	if !p.selectPart(folder) {
		if err := p.makeRoom(); err != nil {
			return err
		}
		if p.deferred != nil && len(p.open)+len(p.deferred.folders) > maxParts {
			return errTooManyParts
		} else if p.deferred != nil {
			return p.deferred.add(folder, key, value)
		}
		if err := p.start(folder); err != nil {
			return err
		}
	}
	return p.open[len(p.open)-1].records.Write(key, value)
}

// selectPart makes the folder's part the last of the open ones, if it is among them.
func (p *parts[K, V]) selectPart(folder string) bool {
	for i, wanted := range slices.Backward(p.open) {
		if wanted.folder == folder {
			p.open = append(slices.Delete(p.open, i, i+1), wanted)
			return true
		}
	}
	return false
}

// makeRoom starts to defer pairs once no more parts can be open. If it cannot, it
// closes the part that has been idle longest.
func (p *parts[K, V]) makeRoom() error {
	if p.deferred != nil || len(p.open) < p.mostOpen() {
		return nil
	}
	if p.unencodable == nil {
		codec, err := ordered.ForCopies[folderPair[K, V]]()
		if err == nil {
			p.deferred = &deferredPairs[K, V]{codec: codec, numbers: map[string]uint32{}}
			p.deferred.groups, err = p.task.attempt.NewGroups()
			return err
		}
		p.unencodable = err
	}
	idle := p.open[0]
	p.open = slices.Delete(p.open, 0, 1)
	return idle.close()
}

func (p *parts[K, V]) start(folder string) error {
	name, err := p.nextName(folder)
	if err != nil {
		return task.Permanent(err)
	}
	started := &part[K, V]{folder: folder}
	if err := started.open(p.task, p.Output, name); err != nil {
		return err
	}
	p.open = append(p.open, started)
	return nil
}

// mostOpen gives the open parts half the heap.
func (p *parts[K, V]) mostOpen() int {
	a, each := p.task.attempt, int64(heavyPartBytes)
	if dir, err := storage.Parse(a.Stage.GetOutput()); err == nil && dir.Scheme() != storage.S3 && p.Compression == "" {
		switch p.Format.(type) {
		case nil, Text[K, V], CSV[K, V], JSON[K, V]:
			each = plainPartBytes
		}
	}
	return int(min(maxOpenParts, max(1, task.HeapBytes(a.Host.Job)/2/each)))
}

func (p *parts[K, V]) nextName(folder string) (string, error) {
	if err := checkFolder(folder); p.Folder != nil && err != nil {
		return "", err
	}
	p.total++
	if p.total > maxParts {
		return "", errTooManyParts
	}
	if p.started == nil {
		p.started = map[string]int{}
	}
	name := p.name
	p.started[folder]++
	if p.started[folder] > 1 {
		name += fmt.Sprintf("_%04d", p.started[folder]-1)
		p.task.attempt.Warn(
			fmt.Sprintf("tasks write extra parts, since they can keep only %d folders open and cannot store the others' pairs (%v): "+
				"raise --memory, or start the key with what decides the folder and write from a reducer", p.mostOpen(), p.unencodable))
	}
	return path.Join(p.root, folder, name), nil
}

func checkFolder(folder string) error {
	for name := range strings.SplitSeq(folder, "/") {
		if name == "" || name[0] == '.' || name[0] == '_' || strings.ContainsRune(name, 0) {
			return fmt.Errorf(
				"%q cannot be a folder of the output: no name in it may be empty, hold a NUL, or start with '.' or '_', which jobs pass over", folder)
		}
	}
	return nil
}

func (p *parts[K, V]) close() error {
	if err := p.closeOpen(); err != nil || p.deferred == nil {
		return err
	}
	err := p.deferred.replay(func(folder string, key K, value V) error {
		if !p.selectPart(folder) {
			if err := p.closeOpen(); err != nil {
				return err
			}
			if err := p.start(folder); err != nil {
				return err
			}
		}
		return p.open[0].records.Write(key, value)
	})
	if err != nil {
		return err
	}
	return p.closeOpen()
}

func (p *parts[K, V]) closeOpen() error {
	for _, open := range p.open {
		if err := open.close(); err != nil {
			return err
		}
	}
	p.open = nil
	return nil
}

// A part is a stack of writers on one of a task's files.
type part[K, V any] struct {
	folder     string
	records    Writer[K, V]
	buffer     *bufio.Writer
	compressor io.Closer
	file       io.Closer
}

// A namedBuffer tells a format which file it writes, as an [os.File] does.
type namedBuffer struct {
	*bufio.Writer
	name string
}

func (b namedBuffer) Name() string { return b.name }

func (p *part[K, V]) open(t *Task, o Output[K, V], name string) error {
	compression, err := o.Compression.codec()
	if err != nil {
		return err
	}
	name += o.suffix()
	if compression != nil {
		name += compression.Suffix()
	}
	file, err := t.attempt.Create(name)
	if err != nil {
		return err
	}
	p.file = file
	if compression != nil {
		if file, err = compression.NewWriter(file); err != nil {
			return err
		}
		p.compressor = file
	}
	p.buffer = bufio.NewWriterSize(file, partBufferSize)
	if o.Format == nil {
		o.Format = Text[K, V]{}
	}
	p.records, err = o.Format.NewWriter(namedBuffer{p.buffer, t.attempt.Stage.GetOutput() + "/" + name})
	return err
}

func (p *part[K, V]) close() error {
	err := cmp.Or(p.records.Close(), p.buffer.Flush())
	if err == nil && p.compressor != nil {
		err = p.compressor.Close()
	}
	if err != nil {
		return err
	}
	return p.file.Close()
}
