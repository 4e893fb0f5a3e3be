package mapreduce

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/task"
)

// An Output says how a task's pairs become its part file. The zero value writes
// plain [Text].
type Output[K, V any] struct {
	Format Format[K, V]
	// Suffix ends each part's name, before that of Compression. By default it is
	// what the Format's Suffix method returns, if it has one.
	Suffix string
	// Compression applies to each part as a whole.
	Compression Compression
	// Lazy leaves out the parts that would have no records.
	Lazy bool
	// Folder chooses the folder within the output for each pair, such as
	// "year=2026/month=01". Each task writes one part in each folder that it has
	// pairs for. [HiveFolder] escapes a value.
	Folder func(key K, value V) string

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
	return o.Format == nil && o.Suffix == "" && o.Compression == "" && !o.Lazy && o.Folder == nil
}

func (o Output[K, V]) check() error {
	if strings.ContainsAny(o.Suffix, "/\x00") {
		return fmt.Errorf("its output's suffix %q cannot end a file name", o.Suffix)
	}
	if format, ok := o.Format.(interface{ checkWithin(Compression) error }); ok {
		if err := format.checkWithin(o.Compression); err != nil {
			return err
		}
	}
	_, err := o.Compression.codec()
	return err
}

func (o Output[K, V]) suffix() string {
	if format, ok := o.Format.(interface{ Suffix() string }); ok && o.Suffix == "" {
		return format.Suffix()
	}
	return o.Suffix
}

// write makes the task's parts of what produce emits, and counts the pairs.
func (o Output[K, V]) write(t *Task, counter string, produce func(emit func(K, V)) error) error {
	if o.forward.vertex != nil {
		return o.forward.handOn(t, counter, produce)
	}
	a, p := t.attempt, &parts[K, V]{Output: o, task: t, root: t.folder, name: t.partName()}
	var sole Writer[K, V] // if there is one, the usual case need not look for it
	if !o.Lazy && o.Folder == nil {
		if err := p.start(""); err != nil {
			return err
		}
		sole = p.open[0].records
	}
	var written int64
	err := produce(func(key K, value V) {
		if a.Stopped() {
			return
		}
		written++
		if sole != nil {
			report(a, sole.Write(key, value))
		} else {
			report(a, p.write(key, value))
		}
	})
	if err := cmp.Or(a.Err(), task.Own(err)); err != nil {
		return err
	}
	a.Count(task.EngineGroup, counter, written)
	return p.close()
}
