package mapreduce

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
)

const (
	partBufferSize = 256 << 10

	// An open part of plain text takes little more than its buffers. A compressor,
	// an upload to S3 or a format that is not ours may hold many megabytes.
	plainPartBytes, heavyPartBytes = 1 << 20, 32 << 20
	maxOpenParts                   = 256
	// maxParts keeps a task's result, which lists its files, a small message.
	maxParts = 5000
)

// parts are the files that one task writes for one Output.
type parts[K, V any] struct {
	Output[K, V]
	task *Task
	// Within the output, each file is root, the pair's folder, and name.
	root, name string

	open    []*part[K, V] // the one that was written last comes last
	started map[string]int
	total   int
}

func (p *parts[K, V]) write(key K, value V) error {
	folder := ""
	if p.Folder != nil {
		folder = p.Folder(key, value)
	}
	if len(p.open) == 0 || p.open[len(p.open)-1].folder != folder {
		if err := p.turnTo(folder); err != nil {
			return err
		}
	}
	return p.open[len(p.open)-1].records.Write(key, value)
}

// turnTo makes a part in that folder the last of the open ones.
func (p *parts[K, V]) turnTo(folder string) error {
	if i := slices.IndexFunc(p.open, func(open *part[K, V]) bool { return open.folder == folder }); i >= 0 {
		wanted := p.open[i]
		p.open = append(slices.Delete(p.open, i, i+1), wanted)
		return nil
	}
	if len(p.open) > 0 && len(p.open) >= p.mostOpen() {
		if err := p.open[0].close(); err != nil {
			return err
		}
		p.open = slices.Delete(p.open, 0, 1)
	}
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
	const advice = "start the key with what decides the folder, and write from a reducer"
	if err := checkFolder(folder); p.Folder != nil && err != nil {
		return "", err
	}
	if p.total++; p.total > maxParts {
		return "", fmt.Errorf("a task writes more than %d parts: use fewer folders or more reducers, or %s", maxParts, advice)
	}
	if p.started == nil {
		p.started = map[string]int{}
	}
	name := p.name
	if p.started[folder]++; p.started[folder] > 1 {
		name += fmt.Sprintf("_%04d", p.started[folder]-1)
		p.task.attempt.Warn(fmt.Sprintf("tasks go back and forth between more folders than the %d they can keep open, so they write extra parts: raise --memory, or %s", p.mostOpen(), advice))
	}
	return path.Join(p.root, folder, name), nil
}

func checkFolder(folder string) error {
	for name := range strings.SplitSeq(folder, "/") {
		if name == "" || name[0] == '.' || name[0] == '_' || strings.ContainsRune(name, 0) {
			return fmt.Errorf("%q cannot be a folder of the output: no name in it may be empty, hold a NUL, or start with '.' or '_', which jobs pass over", folder)
		}
	}
	return nil
}

func (p *parts[K, V]) close() error {
	for _, open := range p.open {
		if err := open.close(); err != nil {
			return err
		}
	}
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
	if name += o.suffix(); compression != nil {
		name += compression.Suffix()
	}
	file, err := t.attempt.Create(name)
	if err != nil {
		return err
	}
	if p.file = file; compression != nil {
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
