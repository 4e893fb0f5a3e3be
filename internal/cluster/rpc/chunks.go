package rpc

import (
	"errors"
	"io"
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
