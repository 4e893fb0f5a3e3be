package parquetfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/heddle/heddle/internal/mr/format/table"
)

var errShortPage = errors.New("a page lacks some of its values")

// A page has count entries, of which so many are present. Levels that can only be zero are empty.
type page struct {
	// A null has neither a value nor an index. If there are indexes, the values are in the dictionary.
	values                   values
	count, present           int
	repetitions, definitions []byte
	indexes                  []int32
}

// A pageReader decodes the pages of one column, each in the buffers of the one before.
//
// The library's own reader will not do. It panics on the empty pages that pyarrow
// writes, and misreads DuckDB's 33-bit differences between 32-bit numbers.
type pageReader struct {
	page
	leaf *parquet.Column
	// The converter's storage is asNothing if only the levels are wanted.
	converter

	stream  *bufio.Reader
	headers *thrift.Decoder
	codec   compress.Codec
	// size is that of the column's chunk, which has entriesLeft after this page.
	size, entriesLeft int64

	dictionary      table.Values
	dictionaryCount int
	stored, plain   []byte
	decoded         values
	wide            []int64
}

// start turns to the column's chunk in another row group.
func (r *pageReader) start(file io.ReaderAt, stored span, buffer int, chunk *format.ColumnMetaData) {
	buffer = min(buffer, int(stored.size()))
	if r.stream == nil || r.stream.Size() < buffer || r.stream.Size() > max(leastBuffer, buffer+buffer/4) {
		r.stream = bufio.NewReaderSize(nil, buffer)
	}
	r.stream.Reset(io.NewSectionReader(file, stored.start, stored.size()))
	r.headers = thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r.stream))
	r.codec, r.size, r.entriesLeft = parquet.LookupCompressionCodec(chunk.Codec), stored.size(), chunk.NumValues
	r.count, r.dictionaryCount = 0, 0
}

// next reads a page. One that holds no entries, such as the dictionary, has a count of zero.
func (r *pageReader) next() (err error) {
	defer func() {
		// Damage shows as lengths that are out of range, here and in the library.
		if problem := recover(); problem != nil {
			err = fmt.Errorf("%v", problem)
		}
	}()
	r.count = 0
	var header format.PageHeader
	if err := r.headers.Decode(&header); err != nil {
		return fmt.Errorf("a page's header: %w", err)
	}
	if int64(header.CompressedPageSize) > r.size {
		return errors.New("a page is larger than its column")
	}
	r.stored = slices.Grow(r.stored[:0], int(header.CompressedPageSize))[:header.CompressedPageSize]
	if _, err := io.ReadFull(r.stream, r.stored); err != nil {
		return err
	}
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(r.stored) {
		return errors.New("a page does not match its checksum")
	}
	switch header.Type {
	case format.DictionaryPage:
		return r.readDictionary(int(header.DictionaryPageHeader.V.NumValues))
	case format.DataPage:
		return r.readVersion1(&header.DataPageHeader.V)
	case format.DataPageV2:
		return r.readVersion2(&header.DataPageHeaderV2.V)
	}
	return nil
}

func (r *pageReader) decompress(stored []byte) (_ []byte, err error) {
	if r.codec.CompressionCodec() == format.Uncompressed || len(stored) == 0 {
		return stored, nil
	}
	r.plain, err = r.codec.Decode(r.plain[:0], stored)
	return r.plain, err
}

func (r *pageReader) readDictionary(count int) error {
	if r.storage == asNothing || count == 0 {
		return nil
	}
	data, err := r.decompress(r.stored)
	if err == nil {
		err = r.decode(data, format.Plain, count)
	}
	if err == nil {
		r.convert(&r.dictionary, &r.values, 0, count)
		r.dictionaryCount = count
	}
	return err
}

// In version 1 the levels are compressed with the values, and each has its length before it.
func (r *pageReader) readVersion1(header *format.DataPageHeader) error {
	data, err := r.decompress(r.stored)
	if err != nil || header.NumValues == 0 {
		return err
	}
	var levels [2][]byte
	encodings := []format.Encoding{header.RepetitionLevelEncoding, header.DefinitionLevelEncoding}
	for i, most := range []int{r.leaf.MaxRepetitionLevel(), r.leaf.MaxDefinitionLevel()} {
		if most > 0 && encodings[i] != format.RLE {
			return fmt.Errorf("levels in the encoding %s cannot be read", encodings[i])
		} else if most > 0 {
			end := 4 + int(binary.LittleEndian.Uint32(data))
			levels[i], data = data[4:end], data[end:]
		}
	}
	return r.readEntries(int(header.NumValues), levels[0], levels[1], data, header.Encoding)
}

func (r *pageReader) readVersion2(header *format.DataPageHeaderV2) (err error) {
	middle := header.RepetitionLevelsByteLength
	end := middle + header.DefinitionLevelsByteLength
	data := r.stored[end:]
	if !header.IsCompressed.Valid || header.IsCompressed.V {
		data, err = r.decompress(data)
	}
	if err != nil || header.NumValues == 0 {
		return err
	}
	return r.readEntries(int(header.NumValues), r.stored[:middle], r.stored[middle:end], data, header.Encoding)
}

func (r *pageReader) readEntries(count int, repetitions, definitions, data []byte, encoding format.Encoding) (err error) {
	if count < 0 || int64(count) > r.entriesLeft {
		return errors.New("a page has more values than its column")
	}
	if r.repetitions, err = decodeLevels(r.repetitions, repetitions, r.leaf.MaxRepetitionLevel(), count); err != nil {
		return err
	}
	if r.definitions, err = decodeLevels(r.definitions, definitions, r.leaf.MaxDefinitionLevel(), count); err != nil {
		return err
	}
	present := count
	if len(r.definitions) > 0 {
		present = bytes.Count(r.definitions, []byte{byte(r.leaf.MaxDefinitionLevel())})
	}
	r.count, r.present, r.entriesLeft, r.indexes = count, present, r.entriesLeft-int64(count), r.indexes[:0]
	switch {
	case r.storage == asNothing || present == 0:
		return nil
	case encoding == format.RLEDictionary || encoding == format.PlainDictionary: //nolint:staticcheck // Spark and DuckDB write it.
		return r.decodeIndexes(data, present)
	}
	return r.decode(data, encoding, present)
}

func decodeLevels(dst, data []byte, most, count int) ([]byte, error) {
	if most == 0 {
		return nil, nil
	}
	width := bits.Len(uint(most))
	dst, err := (&rle.Encoding{BitWidth: width}).DecodeLevels(dst[:0], trimRuns(data, width, count))
	if err == nil && len(dst) < count {
		err = errShortPage
	}
	return dst[:min(count, len(dst))], err
}

// trimRuns cuts run-length data before any run that goes far past count values, so
// that damage cannot make the library fill gigabytes.
func trimRuns(data []byte, width, count int) []byte {
	const padding = 1 << 12
	for at := 0; at < len(data); {
		header, n := binary.Uvarint(data[at:])
		length, size := header>>1, uint64(width+7)/8
		if packed := header&1 == 1; packed {
			length, size = 8*length, length*uint64(width)
		}
		if n <= 0 || count <= 0 || header > 1<<32 || length > uint64(count+padding) {
			return data[:at]
		}
		at, count = at+n+int(size), count-int(length)
	}
	return data
}

func (r *pageReader) decodeIndexes(data []byte, count int) (err error) {
	runs := trimRuns(data[1:], int(data[0]), count)
	if r.indexes, err = parquet.RLEDictionary.DecodeInt32(r.indexes, data[:1+len(runs)]); err != nil {
		return err
	}
	// A dictionary of one value needs no bits, and so no runs.
	if data[0] == 0 {
		r.indexes = append(r.indexes[:0], make([]int32, count)...)
	}
	if len(r.indexes) < count {
		return errShortPage
	}
	limit := uint32(r.dictionaryCount)
	for _, i := range r.indexes[:count] {
		if uint32(i) >= limit {
			return errors.New("a page refers to a value that its dictionary lacks")
		}
	}
	return nil
}

func (r *pageReader) decode(data []byte, encoding format.Encoding, count int) (err error) {
	t := r.leaf.Type()
	switch {
	case encoding == format.Plain && t.Kind() == parquet.ByteArray:
		r.decoded.offsets = plainOffsets(r.decoded.offsets, data, count)
		r.values = values{data: data, offsets: r.decoded.offsets, prefix: 4}
	case encoding == format.Plain:
		r.values = values{data: data}
	case encoding == format.DeltaBinaryPacked && t.Kind() == parquet.Int32:
		r.wide, err = parquet.DeltaBinaryPacked.DecodeInt64(r.wide[:0], data)
		r.decoded.data = r.decoded.data[:0]
		for _, n := range r.wide {
			r.decoded.data = binary.LittleEndian.AppendUint32(r.decoded.data, uint32(n))
		}
		r.values = r.decoded
	default:
		decoded := t.NewValues(r.decoded.data[:0], r.decoded.offsets[:0])
		decoded, err = t.Decode(decoded, data, parquet.LookupEncoding(encoding))
		r.decoded.data, r.decoded.offsets = decoded.Data()
		r.values = r.decoded
	}
	if t.Kind() == parquet.FixedLenByteArray {
		r.values.width = t.Length()
	}
	if err == nil && !r.values.has(count, t) {
		return errShortPage
	}
	return err
}
