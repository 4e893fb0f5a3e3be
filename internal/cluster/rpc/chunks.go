package rpc

import (
	"errors"
	"io"
	"strings"
)

// SendChunks passes all of r to send, in pieces that fit a message. Each piece
// is a new slice, since gRPC may read a message after Send has returned.
func SendChunks(r io.Reader, send func(chunk []byte) error) error {
	for {
		chunk, err := io.ReadAll(io.LimitReader(r, ChunkSize))
		if err != nil || len(chunk) == 0 {
			return err
		}
		if err := send(chunk); err != nil {
			return err
		}
	}
}

// ReceiveChunks writes what receive returns to w, until it returns io.EOF.
func ReceiveChunks[M interface{ GetData() []byte }](w io.Writer, receive func() (M, error)) error {
	for {
		message, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := w.Write(message.GetData()); err != nil {
			return err
		}
	}
}

// Text makes s fit a protobuf string of at most limit bytes. A longer one loses
// its middle, since a cause tends to stand at the start or the end.
func Text(s string, limit int) string {
	const gap = " [...] "
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit {
		return s
	}
	half := max(limit-len(gap), 0) / 2
	return strings.ToValidUTF8(s[:half], "") + gap + strings.ToValidUTF8(s[len(s)-half:], "")
}
