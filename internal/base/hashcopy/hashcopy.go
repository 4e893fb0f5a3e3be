// Package hashcopy copies data and takes its SHA-256 on two cores, since each takes about as long as the other.
package hashcopy

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"sync"
)

const chunksInFlight = 4

type buffer [256 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Copy is [io.Copy] that also returns the SHA-256 in lower-case hex. Another
// goroutine hashes each chunk while this one writes it and reads the next.
func Copy(to io.Writer, from io.Reader) (size int64, digest string, err error) {
	hash, chunks, free := sha256.New(), make(chan []byte, chunksInFlight), make(chan *buffer, chunksInFlight)
	for range chunksInFlight {
		b := buffers.Get().(*buffer)
		defer buffers.Put(b)
		free <- b
	}
	var hashing sync.WaitGroup
	hashing.Go(func() {
		for chunk := range chunks {
			hash.Write(chunk)
			free <- (*buffer)(chunk[:cap(chunk)])
		}
	})
	var readErr error
	for readErr == nil && err == nil {
		b, n := <-free, 0
		n, readErr = fill(b[:], from)
		chunks <- b[:n]
		size += int64(n)
		if n > 0 {
			_, err = to.Write(b[:n])
		}
	}
	close(chunks)
	hashing.Wait()
	if err == nil && readErr != io.EOF { //nolint:errorlint // As for io.Copy, an error that wraps it is a failure.
		err = readErr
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
