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

	open     []*part[K, V]
	byFolder map[string]*part[K, V]
	// written counts the pairs, so that a part can say when it had its last.
	written  int64
	deferred *deferredPairs[K, V]
	// unencodable is why pairs cannot be deferred, once that has been tried.
	unencodable error
	started     map[string]int
	total       int
	// leastMemory is what the format's writers need, if they are elastic.
	leastMemory int64
}

// An elastic [Writer] works in as much memory as it is given, as Parquet's does with smaller row groups.
type elastic interface {
	LeastMemory() int64
	SetMemory(bytes int64) error
}

func (p *parts[K, V]) write(key K, value V) error {
	folder := ""
	if p.Folder != nil {
		folder = p.Folder(key, value)
	}
	chosen := p.byFolder[folder]
	if chosen == nil {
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
		chosen = p.byFolder[folder]
	}
	p.written++
	chosen.lastWritten = p.written
	return chosen.records.Write(key, value)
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
			p.deferred, err = newDeferredPairs(p.task.attempt, codec)
			return err
		}
		p.unencodable = err
	}
	idle := slices.MinFunc(p.open, func(a, b *part[K, V]) int { return cmp.Compare(a.lastWritten, b.lastWritten) })
	p.open = slices.DeleteFunc(p.open, func(open *part[K, V]) bool { return open == idle })
	delete(p.byFolder, idle.folder)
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
	if p.byFolder == nil {
		p.byFolder = map[string]*part[K, V]{}
	}
	p.open, p.byFolder[folder] = append(p.open, started), started
	return p.shareMemory()
}

// memory is for the open parts, which get half the heap.
func (p *parts[K, V]) memory() int64 { return task.HeapBytes(p.task.attempt.Host.Job) / 2 }

// shareMemory gives elastic writers equal shares.
func (p *parts[K, V]) shareMemory() error {
	share := p.memory()/int64(len(p.open)) - plainPartBytes
	for _, open := range p.open {
		writer, ok := open.records.(elastic)
		if !ok {
			return nil
		}
		p.leastMemory = writer.LeastMemory()
		if err := writer.SetMemory(max(share, p.leastMemory)); err != nil {
			return err
		}
	}
	return nil
}

func (p *parts[K, V]) mostOpen() int {
	each := int64(heavyPartBytes)
	if dir, err := storage.Parse(p.task.attempt.Stage.GetOutput()); err == nil && dir.Scheme() != storage.S3 && p.Compression == "" {
		switch p.Format.(type) {
		case nil, Text[K, V], CSV[K, V], JSON[K, V]:
			each = plainPartBytes
		}
		if p.leastMemory > 0 {
			each = plainPartBytes + p.leastMemory
		}
	}
	return int(min(maxOpenParts, max(1, p.memory()/each)))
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
		if len(p.open) == 0 || p.open[0].folder != folder {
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
	p.open, p.byFolder = nil, nil
	return nil
}

// A part is a stack of writers on one of a task's files.
type part[K, V any] struct {
	folder     string
	records    Writer[K, V]
	buffer     *bufio.Writer
	compressor io.Closer
	file       io.Closer

	lastWritten int64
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
