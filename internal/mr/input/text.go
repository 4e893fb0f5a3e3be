package input

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/storage"
)

// maxLayers bounds compression within compression, which a file can repeat without end.
const maxLayers = 3

// A decodedText is a whole file, decompressed and as UTF-8.
type decodedText struct {
	io.Reader
	// codecs are those that it passes through, the outermost first.
	codecs []*codec.Codec
	utf16  bool
}

// isDecoded reports whether the text differs from the stored bytes.
func (t decodedText) isDecoded() bool { return t.utf16 || len(t.codecs) > 0 }

// isBzip2 reports whether bzip2 is all that lies between the two.
func (t decodedText) isBzip2() bool {
	return !t.utf16 && len(t.codecs) == 1 && t.codecs[0] == codec.Bzip2
}

// decodeText reads a file from its start. A signature counts for more than the
// suffix, which is all that Hadoop's Snappy and LZ4 files have. Signatures are
// looked at here, in the task, so that planning opens no file.
func decodeText(stored io.Reader, path storage.Path) (decodedText, error) {
	text := decodedText{Reader: stored}
	for {
		buffered := bufio.NewReaderSize(text.Reader, headBytes)
		start, err := buffered.Peek(headBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return text, err
		}
		c, err := recognize(start)
		if c == nil && len(text.codecs) == 0 {
			c = codec.ForPath(path.Name())
		}
		switch mark := string(start[:min(2, len(start))]); {
		case err != nil:
			return text, err
		case c != nil && len(text.codecs) == maxLayers:
			return text, fmt.Errorf("it is compressed more than %d times, and still %w", maxLayers, ErrNotText)
		case c != nil:
			text.Reader, text.codecs = c.NewReader(buffered), append(text.codecs, c)
		case mark == "\xff\xfe" || mark == "\xfe\xff":
			text.Reader, text.utf16 = unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder().Reader(buffered), true
			return text, nil
		default:
			text.Reader = buffered
			return text, nil
		}
	}
}
