package input

import (
	"fmt"
	"io"
	"strings"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/format/csvfile"
	"github.com/heddle/heddle/internal/mr/format/seqfile"
)

// Bounds returns where the chunk starts and ends in its file.
func (s *Source) Bounds() (start, end int64) {
	return s.chunk.GetOffset(), s.chunk.GetOffset() + s.chunk.GetLength()
}

// Compressed reports whether the file's suffix names a codec.
func (s *Source) Compressed() bool { return codec.ForPath(s.path.Name()) != nil }

// Decompressed reads on from the current offset through the file's codec, if it
// has one. Of a compressed file the first chunk gets all, and the others nothing.
func (s *Source) Decompressed() io.Reader {
	if s.Compressed() && s.chunk.GetOffset() > 0 {
		return strings.NewReader("")
	}
	if c := codec.ForPath(s.path.Name()); c != nil {
		return c.NewReader(s)
	}
	return s
}

// Text returns the chunk's text records. UTF-16 with a byte-order mark, which is
// read as UTF-8, cannot be cut at arbitrary bytes; nor can compressed text, but
// for lines in bzip2. The first chunk of such a file reads all of it, and the
// others nothing.
func (s *Source) Text(opts format.TextOptions) (*format.Text, error) {
	whole, err := decodeText(s, s.path)
	if err != nil {
		return nil, err
	}
	start, end := s.Bounds()
	switch inBlocks := whole.isBzip2() && len(opts.Delimiter) == 0 && end-start < s.chunk.GetFileSize(); {
	case inBlocks:
		_, err := s.Seek(start, io.SeekStart)
		return format.NewTextPart(codec.NewBzip2Range(s, start, end), start == 0, opts), err
	case whole.isDecoded() && start > 0:
		return format.NewText(strings.NewReader(""), opts), nil
	case whole.isDecoded():
		return format.NewText(whole, opts), nil
	case start == 0:
		return format.NewTextRange(rewound{whole}, start, end, opts), nil
	}
	return format.NewTextRange(s, start, end, opts), nil
}

// CSV returns the chunk's rows, or io.EOF if it is plain that there are none. Of a
// file that is compressed or in UTF-16, the first chunk has them all. That one also warns of rows above the header.
func (s *Source) CSV(o csvfile.Options, warn func(string)) (rows *csvfile.Reader, err error) {
	whole, err := decodeText(s, s.path)
	start, end := s.Bounds()
	switch {
	case err != nil:
	case start == 0 && (whole.isDecoded() || end == s.chunk.GetFileSize()):
		rows, err = csvfile.NewReader(whole, o)
	case whole.isDecoded():
		err = io.EOF
	default:
		rows, err = csvfile.NewRangeReader(s, start, end, o)
	}
	if err == nil && start == 0 && rows.Title() != "" {
		warn(fmt.Sprintf("the rows above a CSV header are not read; the first is %.80q", rows.Title()))
	}
	return rows, err
}

// A rewound reader is already at the offset that it will be asked to seek,
// which saves opening the file again.
type rewound struct{ io.Reader }

func (rewound) Seek(int64, int) (int64, error) { return 0, nil }

// Fixed returns the chunk's records of one length.
func (s *Source) Fixed(length int) *format.Fixed {
	if s.Compressed() {
		return format.NewFixed(s.Decompressed(), length)
	}
	start, end := s.Bounds()
	return format.NewFixedRange(s, start, end, length)
}

// Sequence returns the chunk's records, the file being a SequenceFile.
func (s *Source) Sequence() (*seqfile.Reader, error) {
	start, end := s.Bounds()
	return seqfile.NewRangeReader(s, start, end)
}
