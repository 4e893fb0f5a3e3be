package input

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/gabriel-vasile/mimetype"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/mr/format/codec"
)

// ErrNotText marks an archive, a table or a compressed file that no codec reads.
var ErrNotText = errors.New("not text")

// headBytes is how much of a file its signature needs: a tar header.
const headBytes = 512

const (
	decompressFirst = "decompress it first"
	unpackFirst     = "unpack it first"
	convertFirst    = "convert it to Parquet or CSV first"
)

// A signature tells one format by the start of a file. The format has a codec,
// or else a name and advice for the refusal.
type signature struct {
	matches      func(head) bool
	codec        *codec.Codec
	name, advice string
}

// A head is the start of a file, and the library's opinion of it.
type head struct {
	bytes []byte
	kind  *mimetype.MIME
}

// The library lacks Hadoop's formats, and takes any text that starts with "BZh",
// "PAR1" or "LZIP" for those formats, so they are spelled out here.
var signatures = []signature{
	{matches: isKind("application/gzip"), codec: codec.Gzip},
	{matches: isKind("application/zstd"), codec: codec.Zstd},
	{matches: isKind("application/x-xz"), codec: codec.XZ},
	{matches: isBzip2, codec: codec.Bzip2},
	{matches: isZlib, codec: codec.Deflate},

	{matches: isKind("application/x-lz4"), name: "an LZ4 file in the lz4 command's framing", advice: decompressFirst},
	{matches: startsWith("\xff\x06\x00\x00sNaPpY"), name: "a Snappy file in Google's framing", advice: decompressFirst},
	{matches: startsWith("\x89LZO\x00"), name: "an LZO file", advice: decompressFirst},
	{matches: startsWith("\x1f\x9d"), name: "a file from Unix compress", advice: decompressFirst},
	{matches: startsWith("]\x00\x00\x80\x00"), name: "an LZMA file", advice: decompressFirst},
	{matches: isBinaryAfter("LZIP\x01"), name: "an lzip file", advice: decompressFirst},

	{matches: startsWith("\xff\xfe\x00\x00"), name: "a file in UTF-32", advice: "convert it to UTF-8 with iconv"},
	{matches: startsWith("\x00\x00\xfe\xff"), name: "a file in UTF-32", advice: "convert it to UTF-8 with iconv"},

	{matches: isKind("application/zip"), name: "a zip archive or an .xlsx workbook", advice: unpackFirst + ", or save the workbook as CSV"},
	{matches: isKind("application/x-tar"), name: "a tar archive", advice: unpackFirst},
	{matches: isKind("application/x-7z-compressed"), name: "a 7z archive", advice: unpackFirst},
	{matches: isKind("application/vnd.rar"), name: "a RAR archive", advice: unpackFirst},

	{matches: startsWith("PAR1\x15"), name: "a Parquet file", advice: "read it with package parquet, or -inputformat parquet"},
	{matches: isAvro, name: "an Avro file", advice: "read it with package avro, or -inputformat avro"},
	{
		matches: startsWith("SEQ\x06"), name: "a SequenceFile",
		advice: "read it with a SequenceFile input, or -inputformat SequenceFileInputFormat",
	},
	{matches: isBinaryAfter("ORC"), name: "an ORC file", advice: convertFirst},
	{matches: isBinaryAfter("RCF\x01"), name: "an RCFile", advice: convertFirst},
	{matches: isKind("application/vnd.apache.arrow.file"), name: "an Arrow file", advice: convertFirst},
	{matches: isKind("application/vnd.sqlite3"), name: "an SQLite database", advice: convertFirst},
	{matches: isKind("application/x-ole-storage"), name: "an .xls workbook or another Office file", advice: convertFirst},
}

// recognize returns the codec that the start of a file shows, or nil for text.
// Any other format that it knows is an [ErrNotText].
func recognize(start []byte) (*codec.Codec, error) {
	h := head{start, mimetype.Detect(start)}
	i := slices.IndexFunc(signatures, func(s signature) bool { return s.matches(h) })
	switch {
	case i < 0:
		return nil, nil
	case signatures[i].codec == nil:
		return nil, fmt.Errorf("it is %s, %w: %s", signatures[i].name, ErrNotText, signatures[i].advice)
	}
	return signatures[i].codec, nil
}

// isKind also matches the formats that are built on one, as .xlsx is on zip.
func isKind(name string) func(head) bool {
	return func(h head) bool {
		for kind := h.kind; kind != nil; kind = kind.Parent() {
			if kind.String() == name {
				return true
			}
		}
		return false
	}
}

func startsWith(magic string) func(head) bool {
	return func(h head) bool { return bytes.HasPrefix(h.bytes, []byte(magic)) }
}

// isBinaryAfter is for a signature with which a line could start too.
func isBinaryAfter(magic string) func(head) bool {
	return func(h head) bool { return startsWith(magic)(h) && bytes.IndexByte(h.bytes, 0) >= 0 }
}

// bzip2Start is the header, and then the mark of a block or of the stream's end.
var bzip2Start = lazy.Regexp(`^BZh[1-9](1AY&SY|\x17rE8P)`)

func isBzip2(h head) bool { return bzip2Start().Match(h.bytes) }

// isZlib leaves out the headers that are ASCII, such as "x" before Hive's separator.
func isZlib(h head) bool { return isKind("application/zlib")(h) && h.bytes[1] >= 0x80 }

func isAvro(h head) bool {
	return startsWith("Obj\x01")(h) && bytes.Contains(h.bytes, []byte("avro."))
}
