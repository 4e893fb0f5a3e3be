package parquetfile

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// entryBytes is about what an entry takes while it waits for its page, apart from its text.
const entryBytes = 8

// A columnWriter gathers the entries of a column's next page.
type columnWriter struct {
	// What every row needs comes first, since a task may write to thousands of columns in turn.
	page page
	// rows counts those in the page, up to the last call of endPage.
	rows                           int
	hasRepetitions, hasDefinitions bool
	storage                        storage
	chunk                          *chunkWriter
}

func newColumnWriter(leaf parquet.LeafColumn, source table.Source) columnWriter {
	physical := leaf.Node.Type()
	c := columnWriter{
		storage:        storageOf(source.Type(), physical.Kind()),
		hasRepetitions: leaf.MaxRepetitionLevel > 0, hasDefinitions: leaf.MaxDefinitionLevel > 0,
	}
	switch physical.Kind() {
	case parquet.Boolean:
	case parquet.ByteArray:
		c.page.values.offsets = []uint32{0}
	case parquet.FixedLenByteArray:
		c.page.values.width = physical.Length()
	case parquet.Int32, parquet.Float:
		c.page.values.width = 4
	default:
		c.page.values.width = 8
	}
	c.chunk = newChunkWriter(leaf, c.page.values.width)
	return c
}

// addLevels adds an entry. Unless it is a null, addValue follows.
func (c *columnWriter) addLevels(repeated, defined byte) {
	c.page.count++
	if c.hasDefinitions {
		c.page.definitions = append(c.page.definitions, defined)
	}
	if c.hasRepetitions {
		c.page.repetitions = append(c.page.repetitions, repeated)
	}
}

// addValue returns about how many bytes the entry takes.
func (c *columnWriter) addValue(v *table.Value) int {
	i, to := c.page.present, &c.page.values
	c.page.present++
	switch c.storage {
	case asText:
		to.data = append(to.data, v.Text...)
		if to.width == 0 {
			to.offsets = append(to.offsets, uint32(len(to.data)))
		}
		return entryBytes + len(v.Text)
	case asDecimalBytes:
		to.data = v.AppendDecimalBytes(to.data, to.width)
		return entryBytes + to.width
	case asBool:
		if i%8 == 0 {
			to.data = append(to.data, 0)
		}
		to.data[i/8] |= byte(v.Int) << (i % 8)
	case asInt32, asUint32:
		to.data = binary.LittleEndian.AppendUint32(to.data, uint32(v.Int))
	case asFloat32:
		to.data = binary.LittleEndian.AppendUint32(to.data, math.Float32bits(float32(v.Float)))
	case asFloat64:
		to.data = binary.LittleEndian.AppendUint64(to.data, math.Float64bits(v.Float))
	default:
		to.data = binary.LittleEndian.AppendUint64(to.data, uint64(v.Int))
	}
	return entryBytes
}

// endPage hands the page to the chunk, unless it has fewer than least bytes. rows were added since the last call.
func (c *columnWriter) endPage(rows, least int) error {
	p := &c.page
	c.rows += rows
	if c.rows == 0 || len(p.repetitions)+len(p.definitions)+len(p.values.data)+4*len(p.values.offsets) < least {
		return nil
	}
	err := c.chunk.addPage(p, c.rows)
	c.rows, p.count, p.present = 0, 0, 0
	p.repetitions, p.definitions, p.values.data = p.repetitions[:0], p.definitions[:0], p.values.data[:0]
	p.values.offsets = p.values.offsets[:min(1, len(p.values.offsets))]
	return err
}

// memory is what the column holds between pages.
func (c *columnWriter) memory() int {
	p := &c.page
	return cap(p.repetitions) + cap(p.definitions) + cap(p.values.data) + 4*cap(p.values.offsets) + c.chunk.memory()
}

// release frees the buffers of a page that is empty.
func (c *columnWriter) release() {
	p := &c.page
	p.repetitions, p.definitions, p.values.data, p.values.offsets = nil, nil, nil, slices.Clone(p.values.offsets)
}
