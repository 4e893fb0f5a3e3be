package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"
)

// xzFooterBytes is the length of a stream's footer: a CRC-32, the six bytes that it covers, and "YZ".
const xzFooterBytes = 12

func newXZDecoder() (decoder, error) { return new(xzDecoder), nil }

type xzDecoder struct{ *xz.Reader }

func (z *xzDecoder) Reset(r io.Reader) (err error) {
	z.Reader, err = xz.NewReader(bufio.NewReader(&xzSource{r: r}))
	return err
}

// An xzSource fails unless it ends in a footer, and perhaps the zeros that may
// follow one. The library takes a file that is cut between two blocks for whole.
type xzSource struct {
	r    io.Reader
	tail []byte
}

func (s *xzSource) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.tail = append(s.tail, p[:n]...)
	end := len(bytes.TrimRight(s.tail, "\x00"))
	start := max(0, end-xzFooterBytes)
	if errors.Is(err, io.EOF) && !isXZFooter(s.tail[start:end]) {
		return n, io.ErrUnexpectedEOF
	}
	s.tail = append(s.tail[:0], s.tail[start:min(len(s.tail), end+xzFooterBytes)]...)
	return n, err
}

func isXZFooter(b []byte) bool {
	return len(b) == xzFooterBytes && string(b[10:]) == "YZ" && binary.LittleEndian.Uint32(b) == crc32.ChecksumIEEE(b[4:10])
}
