package runs

// A Verifier checks the stored bytes of a segment as they arrive, in pieces of
// any size, without keeping or decoding them.
type Verifier struct {
	segment  Segment
	seen     int64
	checksum uint32

	header [blockHeaderSize]byte
	filled int         // bytes of header
	block  blockHeader // valid once header is full; stored counts down
}

// NewVerifier expects the bytes of segment.
func NewVerifier(segment Segment) *Verifier {
	return &Verifier{segment: segment, checksum: uint32(segment.Partition)}
}

// Add takes the next piece. After an error the Verifier is of no more use.
func (v *Verifier) Add(data []byte) error {
	v.seen += int64(len(data))
	if v.seen > v.segment.Size {
		return errMismatch(v.segment)
	}
	for len(data) > 0 {
		if v.filled < blockHeaderSize {
			n := copy(v.header[v.filled:], data)
			data = data[n:]
			v.filled += n
			if v.filled < blockHeaderSize {
				return nil
			}
			var err error
			if v.block, err = parseHeader(v.header[:], v.segment); err != nil {
				return err
			}
			v.checksum = checksum(v.checksum, v.header[4:])
		}
		n := min(len(data), v.block.stored)
		v.checksum = checksum(v.checksum, data[:n])
		data = data[n:]
		v.block.stored -= n
		if v.block.stored == 0 {
			if v.checksum != v.block.checksum {
				return errBlockChecksum(v.segment)
			}
			v.filled = 0
		}
	}
	return nil
}

// Finish reports whether the pieces were the whole segment.
func (v *Verifier) Finish() error {
	if v.seen < v.segment.Size || v.filled > 0 {
		return errTruncated(v.segment)
	}
	if v.checksum != v.segment.checksum {
		return errMismatch(v.segment)
	}
	return nil
}
