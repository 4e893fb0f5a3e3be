package mapreduce

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/heddle/heddle/internal/mr/format/seqfile"
	"github.com/heddle/heddle/internal/mr/task"
)

// A Writable is a type that a SequenceFile can hold. In order, they are written
// as Hadoop's Text, BytesWritable, NullWritable, BooleanWritable, IntWritable,
// LongWritable, FloatWritable and DoubleWritable.
type Writable interface {
	string | []byte | struct{} | bool | int32 | int64 | float32 | float64
}

// SequenceFile is the [Format] of Hadoop's SequenceFiles.
type SequenceFile[K, V Writable] struct {
	// Compression applies within the file, which can therefore still be split.
	Compression Compression
	// PerRecord compresses each value alone, rather than blocks of records.
	PerRecord bool
}

func (f SequenceFile[K, V]) checkWithin(outer Compression) error {
	if outer != "" {
		return errors.New("a SequenceFile is compressed within: set its Compression, not that of the Output")
	}
	_, err := f.Compression.codec()
	return err
}

// NewWriter implements [Format].
func (f SequenceFile[K, V]) NewWriter(w io.Writer) (Writer[K, V], error) {
	compression, err := f.Compression.codec()
	if err != nil {
		return nil, err
	}
	header := seqfile.Header{Key: classOf[K](), Value: classOf[V](), Codec: compression}
	if compression != nil {
		header.Compression = seqfile.Block
		if f.PerRecord {
			header.Compression = seqfile.Record
		}
	}
	name := ""
	if named, ok := w.(interface{ Name() string }); ok {
		name = named.Name()
	}
	file, err := seqfile.NewWriter(w, header, name)
	if err != nil {
		return nil, err
	}
	return &sequenceWriter[K, V]{Writer: file}, nil
}

type sequenceWriter[K, V Writable] struct {
	*seqfile.Writer
	key, value []byte
}

func (s *sequenceWriter[K, V]) Write(key K, value V) error {
	s.key, s.value = serialize(s.key[:0], key), serialize(s.value[:0], value)
	return s.Append(s.key, s.value)
}

func classOf[T Writable]() seqfile.Writable {
	return map[reflect.Type]seqfile.Writable{
		reflect.TypeFor[string](): seqfile.Text, reflect.TypeFor[[]byte](): seqfile.Bytes,
		reflect.TypeFor[struct{}](): seqfile.Null, reflect.TypeFor[bool](): seqfile.Boolean,
		reflect.TypeFor[int32](): seqfile.Int, reflect.TypeFor[int64](): seqfile.Long,
		reflect.TypeFor[float32](): seqfile.Float, reflect.TypeFor[float64](): seqfile.Double,
	}[reflect.TypeFor[T]()]
}

func serialize[T Writable](dst []byte, value T) []byte {
	switch v := any(value).(type) {
	case string:
		return seqfile.Text.AppendPayload(dst, stringBytes(v))
	case []byte:
		return seqfile.Bytes.AppendPayload(dst, v)
	case bool:
		return appendBool(dst, v)
	case int32:
		return binary.BigEndian.AppendUint32(dst, uint32(v))
	case int64:
		return binary.BigEndian.AppendUint64(dst, uint64(v))
	case float32:
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(v))
	case float64:
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v))
	default:
		return dst
	}
}

// SequenceFiles reads Hadoop's SequenceFiles, however they are compressed.
//
// A []byte takes any class: the content of a Text or BytesWritable, and the
// serialized form of others. A struct{} ignores any. A string takes Hadoop's
// plain classes as Java prints them, and a number or bool takes what it can
// parse from that.
func SequenceFiles[K, V Writable]() Input[Pair[K, V]] {
	return Input[Pair[K, V]]{Splittable: true, Read: func(c *Chunk, yield func(Pair[K, V], int64) bool) error {
		file, err := c.source.Sequence()
		if err != nil {
			return err
		}
		var pair Pair[K, V]
		keys, values := deserializer{class: file.Header().Key}, deserializer{class: file.Header().Value}
		for file.Next() {
			if err := cmp.Or(deserialize(&keys, file.Key(), &pair.Key), deserialize(&values, file.Value(), &pair.Value)); err != nil {
				return task.Permanent(fmt.Errorf("the record at offset %d: %w", file.Offset(), err))
			}
			if !yield(pair, file.Offset()) {
				break
			}
		}
		return file.Err()
	}}
}

type deserializer struct {
	class seqfile.Writable
	text  []byte
}

func deserialize[T Writable](d *deserializer, serialized []byte, target *T) (err error) {
	switch target := any(target).(type) {
	case *struct{}:
		return nil
	case *[]byte:
		*target, err = d.class.Payload(slices.Clip(serialized))
		return err
	}
	if d.text, err = d.class.AppendString(d.text[:0], serialized); err != nil {
		return err
	}
	switch target := any(target).(type) {
	case *string:
		*target = string(d.text)
	case *bool:
		*target, err = strconv.ParseBool(string(d.text))
	case *int32:
		var n int64
		n, err = strconv.ParseInt(string(d.text), 10, 32)
		*target = int32(n)
	case *int64:
		*target, err = strconv.ParseInt(string(d.text), 10, 64)
	case *float32:
		var f float64
		f, err = strconv.ParseFloat(string(d.text), 32)
		*target = float32(f)
	case *float64:
		*target, err = strconv.ParseFloat(string(d.text), 64)
	}
	if err != nil {
		return fmt.Errorf("cannot read a %s as %s: %w", d.class, typeName[T](), errors.Unwrap(err))
	}
	return nil
}

func appendBool(dst []byte, value bool) []byte {
	if value {
		return append(dst, 1)
	}
	return append(dst, 0)
}
