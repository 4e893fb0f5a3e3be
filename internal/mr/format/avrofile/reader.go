// Package avrofile reads Avro's container files as the rows of package table. The
// library decodes the blocks. This package finds those that belong to a range.
//
// A file is a header and then blocks, and each of those ends with the same 16 random
// bytes. A block belongs to the range in which it starts.
package avrofile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/format/table"
)

const (
	magic       = "Obj\x01"
	bufferBytes = 256 << 10
	// maxBytes bounds the header, and a block before and after it is decompressed.
	maxBytes = 64 << 20

	headerSchema = `{"type": "record", "name": "Header", "fields": [
		{"name": "Meta", "type": {"type": "map", "values": "bytes"}},
		{"name": "Sync", "type": {"type": "fixed", "name": "Sync", "size": 16}}]}`
)

type header struct {
	Meta map[string][]byte
	Sync [16]byte

	stored []byte
}

// A Reader is the [table.Rows] of the blocks that start in a range of a file.
type Reader struct {
	*source
	file    *table.File
	header  header
	records *ocf.Reader
	// wrapped says that the file's values are not records, so each is a row's only column.
	wrapped bool

	offset, row int64
}

// NewReader reads a file's header. Ranges that tile the file yield each row once.
func NewReader(stored io.ReadSeeker, start, end int64) (*Reader, error) {
	file, err := table.NewFile(table.Sequential(stored))
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file}
	if err := r.open(start, end); err != nil {
		return nil, file.Blame("Avro", err)
	}
	return r, nil
}

func (r *Reader) open(start, end int64) (err error) {
	if err := r.readHeader(); err != nil {
		return err
	}
	options := []avro.SchemaOpt{avro.WithLaxNames(nil)}
	schema, err := avro.Parse(string(r.header.Meta["avro.schema"]), options...)
	if err != nil {
		return err
	}
	root, types := schema.Root().ExpandReferences(), &schemaReader{metadata: r.header.Meta}
	r.wrapped = root.Type != "record"
	if r.wrapped {
		root = &avro.SchemaNode{Type: "record", Fields: []avro.SchemaField{{Name: "value", Type: *root}}}
	}
	r.source = &source{node: types.node(root), tagged: types.hasUnions}
	// A custom type with no functions leaves a logical type's values as they are stored.
	for _, name := range types.logical {
		options = append(options, avro.CustomType{LogicalType: name})
	}

	if r.offset, err = r.boundary(start); err != nil {
		return err
	}
	if end, err = r.boundary(end); err != nil {
		return err
	}
	blocks := bufio.NewReaderSize(io.NewSectionReader(r.file, r.offset, end-r.offset), bufferBytes)
	reading := []ocf.ReaderOpt{ocf.WithSchemaOpts(options...), ocf.WithMaxBlockBytes(maxBytes), ocf.WithMaxDecompressedBlockBytes(maxBytes)}
	if types.hasUnions {
		reading = append(reading, ocf.WithDecodeOpts(avro.TaggedUnions()))
	}
	for _, c := range []*codec.Codec{codec.Bzip2, codec.XZ} {
		if c.Name() == string(r.header.Meta["avro.codec"]) {
			reading = append(reading, ocf.WithCodec(streamCodec{c}))
		}
	}
	r.records, err = ocf.NewReader(io.MultiReader(bytes.NewReader(r.header.stored), blocks), reading...)
	return err
}

func (r *Reader) readHeader() error {
	schema := avro.MustParse(headerSchema)
	for size := int64(16 << 10); ; size *= 8 {
		head := make([]byte, min(size, r.file.Size))
		if _, err := r.file.ReadAt(head, 0); err != nil {
			return err
		}
		body, ok := bytes.CutPrefix(head, []byte(magic))
		if !ok {
			return fmt.Errorf("it does not start with %q", magic)
		}
		rest, err := schema.Decode(body, &r.header)
		if err == nil || size >= min(r.file.Size, maxBytes) {
			r.header.stored = head[:len(head)-len(rest)]
			return err
		}
	}
}

// boundary returns the start of the first block at or after offset, or the file's end.
func (r *Reader) boundary(offset int64) (int64, error) {
	if first := int64(len(r.header.stored)); offset <= first {
		return first, nil
	}
	if offset >= r.file.Size {
		return r.file.Size, nil
	}
	marker, window := r.header.Sync[:], make([]byte, bufferBytes)
	for at := offset - int64(len(marker)); ; at += int64(len(window) - len(marker)) {
		n, err := r.file.ReadAt(window, at)
		if i := bytes.Index(window[:n], marker); i >= 0 {
			return at + int64(i+len(marker)), nil
		}
		if err == io.EOF { //nolint:errorlint // A wrapped one is a broken connection.
			return r.file.Size, nil
		} else if err != nil {
			return 0, err
		}
	}
}

// Offset implements [table.Rows]. It is that of the range's first block.
func (r *Reader) Offset() int64 { return r.offset }

// Position implements [table.Rows].
func (r *Reader) Position() string {
	if r.offset == int64(len(r.header.stored)) {
		return fmt.Sprint("row ", r.row)
	}
	return fmt.Sprintf("row %d from offset %d", r.row, r.offset)
}

// Next implements [table.Rows].
func (r *Reader) Next() (*table.Value, error) {
	r.row++
	var record any
	if err := r.records.Decode(&record); err == io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
		return nil, err
	} else if err != nil {
		return nil, r.file.Blame("Avro", err)
	}
	r.current = record
	if r.wrapped {
		r.current = map[string]any{"value": record}
	}
	return &r.value, nil
}

// Close stops the decompressor.
func (r *Reader) Close() error { return r.records.Close() }

// A streamCodec is for the compressions that the library lacks.
type streamCodec struct{ *codec.Codec }

func (streamCodec) Compress([]byte) ([]byte, error) { return nil, errors.ErrUnsupported }
func (streamCodec) Close() error                    { return nil }

func (c streamCodec) Decompress(block []byte) ([]byte, error) {
	plain, err := io.ReadAll(io.LimitReader(c.NewReader(bytes.NewReader(block)), maxBytes+1))
	if len(plain) > maxBytes {
		return nil, fmt.Errorf("a block has more than %d bytes", maxBytes)
	}
	return plain, err
}
