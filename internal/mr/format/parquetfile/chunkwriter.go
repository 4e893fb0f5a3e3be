package parquetfile

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// A column with no stated encoding has a dictionary while that is small, and each of its
	// values has been used so many times on average.
	maxDictionaryBytes, leastDictionaryUses = 1 << 20, 4
	// Integers that differ by less than this are smaller and quicker as differences.
	leastDictionaryRange = 1 << 16
)

var errLargePage = errors.New("a row is too large for a page of Parquet, which holds up to 2 GiB")

// A chunkWriter encodes a column's pages, and holds them until their row group ends.
type chunkWriter struct {
	leaf  parquet.LeafColumn
	width int
	codec compress.Codec
	// encoding is for the pages that do not use a dictionary.
	encoding                          encoding.Encoding
	mayUseDictionary, needsDictionary bool

	chunk
}

// A chunk is what a column has in the current row group.
type chunk struct {
	pages [][]byte
	// locations has offsets from the first of the pages.
	locations []format.PageLocation
	rows      int64
	metadata  format.ColumnMetaData
	bounds    bounds
	// indexed counts the values that were looked up in dictionary. Once it is full, it takes no more pages.
	dictionary *dictionary
	indexed    int
	full       bool
}

func newChunkWriter(leaf parquet.LeafColumn, width int) *chunkWriter {
	w := &chunkWriter{leaf: leaf, width: width, codec: cmp.Or[compress.Codec](leaf.Node.Compression(), &parquet.Snappy)}
	kind := leaf.Node.Type().Kind()
	switch kind {
	case parquet.Int32, parquet.Int64:
		w.encoding = &parquet.DeltaBinaryPacked
	case parquet.ByteArray:
		w.encoding = &parquet.DeltaLengthByteArray
	default:
		w.encoding = &parquet.Plain
	}
	// Few programs read a dictionary of booleans.
	switch stated := leaf.Node.Encoding(); {
	case stated == nil:
		w.mayUseDictionary = kind != parquet.Boolean
	case stated.Encoding() == format.RLEDictionary:
		w.needsDictionary = kind != parquet.Boolean
	default:
		w.encoding = stated
	}
	w.reset()
	return w
}

func (w *chunkWriter) reset() {
	t := w.leaf.Node.Type()
	w.chunk = chunk{bounds: newBounds(t), metadata: format.ColumnMetaData{
		Type: format.Type(t.Kind()), PathInSchema: w.leaf.Path, Codec: w.codec.CompressionCodec(),
	}}
	if w.leaf.MaxDefinitionLevel > 0 {
		w.metadata.Encoding = []format.Encoding{format.RLE}
	}
}

func (w *chunkWriter) memory() int {
	held := int(w.metadata.TotalCompressedSize) + w.bounds.memory
	if w.dictionary != nil {
		held += w.dictionary.memory()
	}
	return held
}

// pageBuffers are shared, since a task may have thousands of columns open.
type pageBuffers struct {
	repetitions, definitions, encoded, compressed []byte
	indexes                                       []int32
	header                                        bytes.Buffer
}

var sparePageBuffers = sync.Pool{New: func() any { return new(pageBuffers) }}

func (w *chunkWriter) addPage(p *page, rows int) error {
	if len(p.values.data) > math.MaxInt32 || p.count > math.MaxInt32 {
		return errLargePage
	}
	b := sparePageBuffers.Get().(*pageBuffers)
	defer sparePageBuffers.Put(b)
	t := w.leaf.Node.Type()
	plain := t.NewValues(p.values.data, p.values.offsets)
	least, most := w.bounds.addPage(p, plain)

	var errValues, errRepetitions, errDefinitions error
	used := w.encoding
	b.indexes = resized(b.indexes, p.present)
	if w.index(b.indexes, p, least, most) {
		used = &parquet.RLEDictionary
		b.encoded, errValues = used.EncodeInt32(b.encoded[:0], b.indexes)
	} else {
		b.encoded, errValues = t.Encode(b.encoded[:0], plain, used)
	}
	b.repetitions, errRepetitions = encodeLevels(b.repetitions, p.repetitions, w.leaf.MaxRepetitionLevel)
	b.definitions, errDefinitions = encodeLevels(b.definitions, p.definitions, w.leaf.MaxDefinitionLevel)
	if err := cmp.Or(errValues, errRepetitions, errDefinitions); err != nil {
		return err
	}

	offset := w.metadata.TotalCompressedSize
	stored, err := w.store(b, b.encoded, used.Encoding(), &format.PageHeader{
		Type: format.DataPageV2,
		DataPageHeaderV2: thrift.New(format.DataPageHeaderV2{
			NumValues: int32(p.count), NumNulls: int32(p.count - p.present), NumRows: int32(rows), Encoding: used.Encoding(),
			RepetitionLevelsByteLength: int32(len(b.repetitions)), DefinitionLevelsByteLength: int32(len(b.definitions)),
			IsCompressed: thrift.New(w.metadata.Codec != format.Uncompressed),
			Statistics:   format.Statistics{NullCount: int64(p.count - p.present)},
		}),
	})
	w.pages = append(w.pages, stored)
	w.locations = append(w.locations, format.PageLocation{Offset: offset, CompressedPageSize: int32(len(stored)), FirstRowIndex: w.rows})
	w.rows += int64(rows)
	w.metadata.NumValues += int64(p.count)
	return err
}

// index reports whether a page is to use the dictionary, and if so finds its indexes.
// Once a page has not, no later one of the chunk does.
func (w *chunkWriter) index(indexes []int32, p *page, least, most parquet.Value) bool {
	if len(w.pages) == 0 {
		narrow := w.encoding == &parquet.DeltaBinaryPacked && uint64(most.Int64()-least.Int64()) < leastDictionaryRange
		if w.needsDictionary || w.mayUseDictionary && p.present > 0 && !narrow {
			w.dictionary = newDictionary(w.width)
		}
	}
	if w.dictionary == nil || w.full {
		return false
	}
	if w.needsDictionary {
		return w.dictionary.index(indexes, &p.values, math.MaxInt, math.MaxInt)
	}
	w.indexed += p.present
	w.full = !w.dictionary.index(indexes, &p.values, w.indexed/leastDictionaryUses, maxDictionaryBytes)
	if w.dictionary.count == 0 {
		w.dictionary = nil
	}
	return !w.full
}

func encodeLevels(dst, levels []byte, most int) ([]byte, error) {
	if most == 0 {
		return dst[:0], nil
	}
	return (&rle.Encoding{BitWidth: bits.Len(uint(most))}).EncodeLevels(dst[:0], levels)
}

// store returns a page as the file has it, with the levels in b, and counts it in the metadata.
func (w *chunkWriter) store(b *pageBuffers, encoded []byte, used format.Encoding, header *format.PageHeader) (_ []byte, err error) {
	if w.metadata.Codec == format.Snappy {
		// The library's encoder takes twice as long, to save a few percent.
		b.compressed = s2.EncodeSnappy(b.compressed, encoded)
	} else if b.compressed, err = w.codec.Encode(b.compressed[:0], encoded); err != nil {
		return nil, err
	}
	levels := len(b.repetitions) + len(b.definitions)
	if levels+max(len(encoded), len(b.compressed)) > math.MaxInt32-1<<10 {
		return nil, errLargePage
	}
	var checksum uint32
	for _, part := range [][]byte{b.repetitions, b.definitions, b.compressed} {
		checksum = crc32.Update(checksum, crc32.IEEETable, part)
	}
	header.CRC = int32(checksum)
	header.UncompressedPageSize, header.CompressedPageSize = int32(levels+len(encoded)), int32(levels+len(b.compressed))
	b.header.Reset()
	if err := appendThrift(&b.header, header); err != nil {
		return nil, err
	}

	m := &w.metadata
	m.TotalUncompressedSize += int64(b.header.Len()) + int64(header.UncompressedPageSize)
	m.TotalCompressedSize += int64(b.header.Len()) + int64(header.CompressedPageSize)
	if !slices.Contains(m.Encoding, used) {
		m.Encoding = append(m.Encoding, used)
	}
	if n := len(m.EncodingStats); n == 0 || m.EncodingStats[n-1].PageType != header.Type || m.EncodingStats[n-1].Encoding != used {
		m.EncodingStats = append(m.EncodingStats, format.PageEncodingStats{PageType: header.Type, Encoding: used})
	}
	m.EncodingStats[len(m.EncodingStats)-1].Count++
	return bytes.Join([][]byte{b.header.Bytes(), b.repetitions, b.definitions, b.compressed}, nil), nil
}

func appendThrift[T any](dst *bytes.Buffer, message *T) error {
	return thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(dst)).Encode(message)
}

// end returns the chunk as it lies at an offset in the file, with any dictionary as its first page.
func (w *chunkWriter) end(offset int64) (chunk, error) {
	defer w.reset()
	if w.dictionary != nil {
		b := sparePageBuffers.Get().(*pageBuffers)
		defer sparePageBuffers.Put(b)
		b.repetitions, b.definitions = b.repetitions[:0], b.definitions[:0]
		stored, err := w.store(b, w.dictionary.data, format.Plain, &format.PageHeader{
			Type:                 format.DictionaryPage,
			DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(w.dictionary.count), Encoding: format.Plain}),
		})
		if err != nil {
			return chunk{}, err
		}
		w.pages = slices.Insert(w.pages, 0, stored)
		w.metadata.DictionaryPageOffset, offset = offset, offset+int64(len(stored))
	}
	w.metadata.DataPageOffset, w.metadata.Statistics = offset, w.bounds.statistics()
	for i := range w.locations {
		w.locations[i].Offset += offset
	}
	return w.chunk, nil
}
