package codec

import (
	"bufio"
	"errors"
	"io"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

func newGzipDecoder() (decoder, error)          { return new(gzip.Reader), nil }
func newGzipWriter(w io.Writer) (Writer, error) { return gzip.NewWriter(w), nil }

// A task has one core's worth of memory and CPU, so zstd gets no workers.
func newZstdDecoder() (decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
}

func newZstdWriter(w io.Writer) (Writer, error) {
	return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
}

func newBzip2Decoder() (decoder, error) { return bzip2.NewReader(nil, nil) }

func newBzip2Writer(w io.Writer) (Writer, error) {
	z, err := bzip2.NewWriter(w, &bzip2.WriterConfig{Level: bzip2.BestCompression})
	return bzip2Writer{z}, err
}

type bzip2Writer struct{ *bzip2.Writer }

// Reset drops the library's error result, which is always nil.
func (z bzip2Writer) Reset(w io.Writer) { _ = z.Writer.Reset(w) }

func newZlibDecoder() (decoder, error)          { return new(zlibDecoder), nil }
func newZlibWriter(w io.Writer) (Writer, error) { return zlib.NewWriter(w), nil }

// A zlibDecoder reads concatenated streams; the library stops after the first.
type zlibDecoder struct {
	source *bufio.Reader
	stream io.Reader
}

func (z *zlibDecoder) Reset(r io.Reader) (err error) {
	z.source = bufio.NewReader(r)
	if stream, ok := z.stream.(zlib.Resetter); ok {
		return stream.Reset(z.source, nil)
	}
	z.stream, err = zlib.NewReader(z.source)
	return err
}

func (z *zlibDecoder) Read(p []byte) (int, error) {
	for {
		n, err := z.stream.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if _, err := z.source.Peek(1); err != nil {
			return n, err
		}
		if err := z.Reset(z.source); err != nil || n > 0 {
			return n, unexpected(err)
		}
	}
}
