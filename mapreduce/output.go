package mapreduce

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/heddle/heddle/internal/mr/codec"
	"github.com/heddle/heddle/internal/mr/task"
)

const partBufferSize = 256 << 10

// An Output says how a task's pairs become its part file. The zero value writes
// plain [Text].
type Output[K, V any] struct {
	Format Format[K, V]
	// Suffix ends each part's name, as ".csv" would, before that of Compression.
	Suffix string
	// Compression applies to each part as a whole.
	Compression Compression
	// Lazy leaves out the parts that would have no records.
	Lazy bool

	// forward, if it was made, takes the pairs in place of any file.
	forward Stage[K, V]
}

// A Format is a way to write pairs to a file.
type Format[K, V any] interface {
	// NewWriter starts a file. A task gives it a w that is buffered.
	NewWriter(w io.Writer) (Writer[K, V], error)
}

// A Writer writes one file.
type Writer[K, V any] interface {
	// Write must not keep what key and value refer to.
	Write(key K, value V) error
	// Close writes what is left, and leaves the destination open.
	Close() error
}

// A Compression is a compressed file format. Snappy and LZ4 are framed as
// Hadoop frames them.
type Compression string

// The compressions, with the suffixes of their files. The zero value is none.
const (
	Gzip    Compression = "gzip"    // .gz
	Bzip2   Compression = "bzip2"   // .bz2
	Deflate Compression = "deflate" // .deflate
	Zstd    Compression = "zstd"    // .zst
	Snappy  Compression = "snappy"  // .snappy
	LZ4     Compression = "lz4"     // .lz4
)

// codec returns nil for no compression.
func (c Compression) codec() (*codec.Codec, error) {
	if c == "" {
		return nil, nil
	}
	return codec.ByName(string(c))
}

func (o Output[K, V]) isZero() bool {
	return o.Format == nil && o.Suffix == "" && o.Compression == "" && !o.Lazy
}

func (o Output[K, V]) check() error {
	if strings.ContainsAny(o.Suffix, "/\x00") {
		return fmt.Errorf("its output's suffix %q cannot end a file name", o.Suffix)
	}
	if sequence, ok := o.Format.(interface{ checkWithin(Compression) error }); ok {
		if err := sequence.checkWithin(o.Compression); err != nil {
			return err
		}
	}
	_, err := o.Compression.codec()
	return err
}

// write makes the task's part of what produce emits, and counts the pairs.
func (o Output[K, V]) write(t *Task, counter string, produce func(emit func(K, V)) error) error {
	if o.forward.vertex != nil {
		return o.forward.handOn(t, counter, produce)
	}
	a := t.attempt
	var p part[K, V]
	if !o.Lazy {
		if err := p.open(t, o); err != nil {
			return err
		}
	}
	var written int64
	err := produce(func(key K, value V) {
		if a.Stopped() {
			return
		}
		if p.records == nil {
			if err := p.open(t, o); err != nil {
				a.Fail(err)
				return
			}
		}
		written++
		report(a, p.records.Write(key, value))
	})
	if err := cmp.Or(a.Err(), task.Own(err)); err != nil {
		return err
	}
	a.Count(task.EngineGroup, counter, written)
	return p.close()
}

// A part is a stack of writers on a task's file.
type part[K, V any] struct {
	records    Writer[K, V]
	buffer     *bufio.Writer
	compressor io.Closer
}

// A namedBuffer tells a format which file it writes, as an [os.File] does.
type namedBuffer struct {
	*bufio.Writer
	name string
}

func (b namedBuffer) Name() string { return b.name }

func (p *part[K, V]) open(t *Task, o Output[K, V]) error {
	compression, err := o.Compression.codec()
	if err != nil {
		return err
	}
	name := t.partName() + o.Suffix
	if compression != nil {
		name += compression.Suffix()
	}
	file, err := t.create(name)
	if err != nil {
		return err
	}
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
	p.records, err = o.Format.NewWriter(namedBuffer{p.buffer, t.attempt.Stage.GetOutput() + "/" + t.inFolder(name)})
	return err
}

func (p *part[K, V]) close() error {
	if p.records == nil {
		return nil
	}
	if err := cmp.Or(p.records.Close(), p.buffer.Flush()); err != nil || p.compressor == nil {
		return err
	}
	return p.compressor.Close()
}
