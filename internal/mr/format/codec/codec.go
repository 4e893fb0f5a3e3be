// Package codec reads and writes the compressed files that Hadoop does.
//
// A codec is chosen by a file's suffix, or by name. Every reader accepts
// concatenated streams, takes no bytes at all as an empty stream, and reports
// a stream that is cut short or damaged as [ErrCorrupt].
package codec

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrCorrupt marks compressed data that is truncated or damaged, as opposed to
// a failure of the store that holds it.
var ErrCorrupt = errors.New("truncated or corrupt")

const classPackage = "org.apache.hadoop.io.compress."

// A Codec is one compressed file format.
type Codec struct {
	name, suffix, class string

	newDecoder func() (decoder, error)
	newWriter  func(io.Writer) (Writer, error)
}

// A Writer compresses one stream. Close ends the stream and leaves the
// destination open; Reset starts another with the same buffers.
type Writer interface {
	io.WriteCloser
	Reset(io.Writer)
}

// A decoder reads a stream of at least one byte.
type decoder interface {
	io.Reader
	Reset(io.Reader) error
}

// The codecs whose files start with a signature.
var (
	Gzip    = &Codec{"gzip", ".gz", "GzipCodec", newGzipDecoder, newGzipWriter}
	Deflate = &Codec{"deflate", ".deflate", "DefaultCodec", newZlibDecoder, newZlibWriter}
	Zstd    = &Codec{"zstd", ".zst", "ZStandardCodec", newZstdDecoder, newZstdWriter}
	// Bzip2 is the one codec whose files can be read in parts, by [NewBzip2Range].
	Bzip2 = &Codec{"bzip2", ".bz2", "BZip2Codec", newBzip2Decoder, newBzip2Writer}
	// XZ is only for reading, since Hadoop has no such codec. [ByName] does not find it.
	XZ = &Codec{name: "xz", suffix: ".xz", newDecoder: newXZDecoder}
)

// codecs are those that Hadoop has.
var codecs = []*Codec{
	Gzip, Bzip2, Deflate, Zstd,
	{"snappy", ".snappy", "SnappyCodec", newSnappyDecoder, newSnappyWriter},
	{"lz4", ".lz4", "Lz4Codec", newLZ4Decoder, newLZ4Writer},
}

// ForPath returns the codec that a file's suffix names, in any case, or nil for
// a plain file.
func ForPath(path string) *Codec {
	path = strings.ToLower(path)
	for _, c := range append([]*Codec{XZ}, codecs...) {
		if strings.HasSuffix(path, c.suffix) {
			return c
		}
	}
	return nil
}

// ByName finds a codec by its short name ("gzip") or by Hadoop's class name,
// with or without the package.
func ByName(name string) (*Codec, error) {
	short := strings.TrimPrefix(name, classPackage)
	names := make([]string, len(codecs))
	for i, c := range codecs {
		if strings.EqualFold(short, c.class) || strings.EqualFold(short, c.name) || strings.EqualFold(short, c.name+"Codec") {
			return c, nil
		}
		names[i] = c.name
	}
	return nil, fmt.Errorf("unsupported compression codec %q: use one of %s", name, strings.Join(names, ", "))
}

// Name returns the short name, such as "gzip".
func (c *Codec) Name() string { return c.name }

// Suffix returns the file suffix, with its dot.
func (c *Codec) Suffix() string { return c.suffix }

// Class returns Hadoop's full class name for the codec.
func (c *Codec) Class() string { return classPackage + c.class }

// NewWriter returns a Writer that compresses into w.
func (c *Codec) NewWriter(w io.Writer) (Writer, error) { return c.newWriter(w) }

// NewReader returns a Reader that decompresses r. It starts no goroutine and
// so needs no closing.
func (c *Codec) NewReader(r io.Reader) *Reader {
	z := &Reader{codec: c}
	z.buffered = bufio.NewReaderSize(&z.source, 64<<10)
	z.Reset(r)
	return z
}

// A Reader decompresses one stream.
type Reader struct {
	codec    *Codec
	source   source
	buffered *bufio.Reader
	decoder  decoder
	started  bool
	err      error
}

// Reset starts on another stream with the same buffers.
func (z *Reader) Reset(r io.Reader) {
	z.source = source{r: r}
	z.buffered.Reset(&z.source)
	z.started, z.err = false, nil
}

// Read implements [io.Reader].
func (z *Reader) Read(p []byte) (int, error) {
	if !z.started {
		z.started = true
		z.err = z.classify(z.start())
	}
	if z.err != nil {
		return 0, z.err
	}
	n, err := z.decoder.Read(p)
	z.err = z.classify(err)
	return n, z.err
}

func (z *Reader) start() (err error) {
	if _, err := z.buffered.Peek(1); err != nil {
		return err
	}
	if z.decoder == nil {
		if z.decoder, err = z.codec.newDecoder(); err != nil {
			return err
		}
	}
	return unexpected(z.decoder.Reset(z.buffered))
}

// classify blames the data only when the source itself did not fail.
func (z *Reader) classify(err error) error {
	switch {
	case err == nil:
		return nil
	case z.source.err != nil:
		return z.source.err
	case errors.Is(err, io.EOF):
		return io.EOF
	}
	return fmt.Errorf("%s data is %w: %w", z.codec.name, ErrCorrupt, err)
}

// A source remembers its reader's failure, which decoders tend to reword.
type source struct {
	r   io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	if err != nil && err != io.EOF { // only a bare EOF is a clean end
		s.err = err
	}
	return n, err
}

// unexpected is for places where the stream must not end.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
