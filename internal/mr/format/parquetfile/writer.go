package parquetfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/heddle/heddle/internal/mr/format/table"
)

const (
	magic = "PAR1"
	// mostMemory is what a writer holds unless it is given less, and so bounds a row group.
	mostMemory = 20 << 20
	// leastColumnMemory keeps a column's chunks large beside what the footer says of them.
	leastColumnMemory = 256 << 10
	// Before it is encoded, a page has about usualPageBytes if there is memory for that.
	// Only a chunk's last has fewer than leastPageBytes, which keeps the page index small.
	usualPageBytes, leastPageBytes = 128 << 10, 24 << 10
	// maxGroupRows lets rows that compress very well still be split among maps.
	maxGroupRows = 4 << 20
)

// A Writer writes the rows of a source to one file. Columns are compressed with
// Snappy unless their options say otherwise.
//
// The library's own writer takes each value in a struct of 24 bytes, which is slow to
// fill, and its buffers are too large for a task to keep many files open.
type Writer struct {
	batch rowBatch
	// unbatched are those of fields that batch does not take.
	fields, unbatched []shredder
	// failed is kept, because the pages may then have only some columns of a row.
	failed error
	// pageRows have added pageBytes to all the columns since pages last ended. They end again at pageLimit.
	pageRows, pageBytes, pageLimit int

	rows      table.Source
	leaves    []parquet.LeafColumn
	columns   []columnWriter
	groupRows int64
	memory    int

	file   io.Writer
	offset int64
	footer format.FileMetaData
	// The page index follows the last row group. Until then the footer has offsets within these.
	columnIndexes, offsetIndexes bytes.Buffer
}

// NewWriter starts a file.
func NewWriter(w io.Writer, rows table.Source) (*Writer, error) {
	schema, err := schemaOf(rows.Type())
	if err != nil {
		return nil, err
	}
	// The library spells the schema, in the footer of a file with no rows.
	empty := parquet.NewGenericWriter[any](io.Discard, schema, parquet.WriteBufferSize(0))
	if err := empty.Close(); err != nil {
		return nil, err
	}
	writer := &Writer{file: w, footer: *empty.File().Metadata()}
	for _, path := range schema.Columns() {
		leaf, _ := schema.Lookup(path...)
		leaf.Path = path // Lookup gives only its last name.
		writer.leaves = append(writer.leaves, leaf)
	}
	writer.openFields(rows)
	writer.write([]byte(magic))
	return writer, writer.SetMemory(mostMemory)
}

// LeastMemory returns how many bytes the writer needs for row groups of a useful size.
func (w *Writer) LeastMemory() int64 { return int64(min(mostMemory, leastColumnMemory*len(w.columns))) }

// SetMemory says how many bytes the writer may hold. If it has more, it ends its row group.
func (w *Writer) SetMemory(bytes int64) error {
	w.memory = int(min(bytes, mostMemory))
	w.pageLimit = min(w.memory/8, usualPageBytes*len(w.columns))
	if w.failed == nil && w.isFull() {
		w.endGroup()
	}
	return w.failed
}

// Write adds the source's next row. After an error, Write and Close return that error.
func (w *Writer) Write() error {
	if w.failed != nil {
		return w.failed
	}
	w.failed = w.shredRow()
	w.pageRows++
	if w.pageBytes >= w.pageLimit {
		// A large row always gets here, and must not stay in memory until the next one comes.
		if rows, ok := w.rows.(table.Releaser); ok {
			rows.Release()
		}
		w.endPages(leastPageBytes)
		if w.isFull() {
			w.endGroup()
		}
	}
	return w.failed
}

// isFull reports whether the row group has no room for more pages.
func (w *Writer) isFull() bool { return w.held()+w.pageLimit > w.memory || w.groupRows >= maxGroupRows }

func (w *Writer) held() (bytes int) {
	bytes = w.batch.memory()
	for i := range w.columns {
		bytes += w.columns[i].memory()
	}
	return bytes
}

func (w *Writer) endPages(least int) {
	w.batch.flush()
	for i := range w.columns {
		if w.failed == nil {
			w.failed = w.columns[i].endPage(w.pageRows, least)
		}
	}
	w.groupRows += int64(w.pageRows)
	w.pageRows, w.pageBytes = 0, 0
}

func (w *Writer) endGroup() {
	w.endPages(0)
	if w.groupRows > 0 {
		w.writeGroup()
	}
	// Buffers that grew for more memory, or for one large row, would crowd every later group.
	if w.held() > w.memory/3 {
		w.batch.data, w.batch.cursors = nil, nil
		for i := range w.columns {
			w.columns[i].release()
		}
	}
}

func (w *Writer) writeGroup() {
	if len(w.footer.RowGroups) == parquet.MaxRowGroups { // The footer numbers them in 16 bits.
		w.failed = cmp.Or(w.failed, parquet.ErrTooManyRowGroups)
	}
	group := format.RowGroup{NumRows: w.groupRows, FileOffset: w.offset, Ordinal: int16(len(w.footer.RowGroups))}
	group.Columns = make([]format.ColumnChunk, 0, len(w.columns)) // The footer keeps it until the file ends.
	for i := range w.columns {
		if w.failed != nil {
			return
		}
		described := w.writeChunk(w.columns[i].chunk)
		group.Columns = append(group.Columns, described)
		group.TotalByteSize += described.MetaData.TotalUncompressedSize
		group.TotalCompressedSize += described.MetaData.TotalCompressedSize
	}
	w.footer.RowGroups, w.footer.NumRows, w.groupRows = append(w.footer.RowGroups, group), w.footer.NumRows+w.groupRows, 0
}

func (w *Writer) writeChunk(from *chunkWriter) (described format.ColumnChunk) {
	ended, err := from.end(w.offset)
	if err != nil {
		w.failed = err
		return described
	}
	for _, page := range ended.pages {
		w.write(page)
	}
	described.MetaData = ended.metadata
	offsets := format.OffsetIndex{PageLocations: ended.locations}
	described.OffsetIndexOffset, described.OffsetIndexLength = encode(w, &w.offsetIndexes, &offsets)
	if !ended.bounds.unknown {
		described.ColumnIndexOffset, described.ColumnIndexLength = encode(w, &w.columnIndexes, new(ended.bounds.pages.ColumnIndex()))
	}
	return described
}

// encode appends a message to a buffer, and returns where it is.
func encode[T any](w *Writer, dst *bytes.Buffer, message *T) (offset int64, length int32) {
	start := dst.Len()
	if w.failed == nil {
		w.failed = appendThrift(dst, message)
	}
	return int64(start), int32(dst.Len() - start)
}

func (w *Writer) write(data []byte) {
	if w.failed == nil {
		_, w.failed = w.file.Write(data)
	}
	w.offset += int64(len(data))
}

// Close ends the file, and leaves its destination open.
func (w *Writer) Close() error {
	w.endGroup()
	for _, group := range w.footer.RowGroups {
		for i := range group.Columns {
			chunk := &group.Columns[i]
			chunk.OffsetIndexOffset += w.offset + int64(w.columnIndexes.Len())
			if chunk.ColumnIndexLength > 0 {
				chunk.ColumnIndexOffset += w.offset
			}
		}
	}
	var footer bytes.Buffer
	_, length := encode(w, &footer, &w.footer)
	w.write(w.columnIndexes.Bytes())
	w.write(w.offsetIndexes.Bytes())
	w.write(footer.Bytes())
	w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(length)), magic...))
	return w.failed
}
