// Package seqfile reads and writes Hadoop's SequenceFile, version 6.
//
// Keys and values pass through in serialized form. [Writable] converts the
// common classes to and from plain bytes and text.
package seqfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/heddle/heddle/internal/mr/format/codec"
)

// ErrCorrupt marks a file that is truncated, damaged or not a SequenceFile.
var ErrCorrupt = errors.New("truncated or corrupt SequenceFile")

const (
	magic   = "SEQ"
	version = 6

	// A marker is syncEscape, where a record's length would be, followed by the
	// file's own random sync value.
	syncEscape = "\xff\xff\xff\xff"
	syncLength = 16

	// maxLength bounds a record, and each part of a block once decompressed.
	maxLength = 256 << 20
)

// Compression says what is compressed.
type Compression int

// The kinds of compression.
const (
	None   Compression = iota
	Record             // each value alone
	Block              // keys and values, many records at a time
)

// A Header describes a file's records.
type Header struct {
	Key, Value  Writable
	Compression Compression
	// Codec is set unless Compression is None.
	Codec *codec.Codec
}

func (h Header) append(b []byte) []byte {
	flag := map[bool]byte{true: 1}
	b = append(append(b, magic...), version)
	b = Text.AppendPayload(b, []byte(h.Key))
	b = Text.AppendPayload(b, []byte(h.Value))
	b = append(b, flag[h.Compression != None], flag[h.Compression == Block])
	if h.Compression != None {
		b = Text.AppendPayload(b, []byte(h.Codec.Class()))
	}
	return binary.BigEndian.AppendUint32(b, 0) // no metadata
}

// readHeader returns the header and the file's marker.
func readHeader(in *cursor) (h Header, marker string, err error) {
	switch start := in.take(len(magic) + 1); {
	case in.err != nil:
		return h, "", in.err
	case string(start[:len(magic)]) != magic:
		return h, "", fmt.Errorf("%w: it does not start with %s", ErrCorrupt, magic)
	case start[len(magic)] != version:
		return h, "", fmt.Errorf("SequenceFile version %d is not supported, only %d", start[len(magic)], version)
	}
	h.Key, h.Value = Writable(in.sized()), Writable(in.sized())
	if flags := in.take(2); in.err == nil && flags[0] != 0 {
		h.Compression = Record
		if flags[1] != 0 {
			h.Compression = Block
		}
		if class := in.sized(); in.err == nil {
			h.Codec, in.err = codec.ByName(string(class))
		}
	}
	for pairs := in.int32(); pairs > 0 && in.err == nil; pairs-- {
		in.sized()
		in.sized()
	}
	marker = syncEscape + string(in.take(syncLength))
	return h, marker, in.err
}

func corrupt(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: %w", ErrCorrupt, io.ErrUnexpectedEOF)
	}
	return err
}
