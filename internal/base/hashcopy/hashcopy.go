// Package hashcopy copies data and takes its SHA-256 on several cores, since reading,
// writing and hashing each take about as long as the others.
package hashcopy

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"sync"
	"sync/atomic"
)

const queuedChunks = 2

type buffer [256 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Copy is [io.Copy] that also returns the SHA-256 in lower-case hex. Each chunk
// passes from the calling goroutine to one that writes it, and on to one that hashes it.
func Copy(to io.Writer, from io.Reader) (size int64, digest string, err error) {
	read, written := make(chan []byte, queuedChunks), make(chan []byte, queuedChunks)
	hash := sha256.New()
	var stages sync.WaitGroup
	var writeErr error
	var writeFailed atomic.Bool
	stages.Go(func() {
		defer close(written)
		for chunk := range read {
			if writeErr == nil && len(chunk) > 0 {
				_, writeErr = to.Write(chunk)
				writeFailed.Store(writeErr != nil)
			}
			written <- chunk
		}
	})
	stages.Go(func() {
		for chunk := range written {
			hash.Write(chunk)
			buffers.Put((*buffer)(chunk[:cap(chunk)]))
		}
	})
	for err == nil && !writeFailed.Load() {
		b, n := buffers.Get().(*buffer), 0
		n, err = fill(b[:], from)
		read <- b[:n]
		size += int64(n)
	}
	close(read)
	stages.Wait()
	if writeErr != nil || err == io.EOF { //nolint:errorlint // As for io.Copy, an error that wraps it is a failure.
		err = writeErr
	}
	return size, hex.EncodeToString(hash.Sum(nil)), err
}

// fill is [io.ReadFull], but keeps the end of the data apart from a reader's own [io.ErrUnexpectedEOF].
func fill(b []byte, from io.Reader) (size int, err error) {
	for n := 0; size < len(b) && err == nil; size += n {
		n, err = from.Read(b[size:])
	}
	return size, err
}
