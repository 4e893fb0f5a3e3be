// Package remote has what the HDFS and S3 stores share: timeouts, pauses, and reads that resume.
package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
	"unicode/utf8"

	"github.com/cenkalti/backoff/v5"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/storage"
)

const (
	// DialTimeout is how long a server may take to accept a connection.
	DialTimeout = 10 * time.Second
	// stallTimeout is how long a server may be silent in mid-transfer. It spans
	// two of the heartbeats in an idle HDFS write.
	stallTimeout = 70 * time.Second
	// maxResumes is how often in a row a read may break off with nothing gained.
	maxResumes = 4
)

// CheckName keeps out names that a server would alter in silence.
func CheckName(p storage.Path) error {
	if !utf8.ValidString(p.Name()) {
		return errors.New("names in this store must be UTF-8")
	}
	return nil
}

// Pauses grow by factor from 10 ms to a second.
func Pauses(factor float64) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: factor, MaxInterval: time.Second}
}

// Dial makes a connection that fails once its peer stalls.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: DialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return deadlineConn{conn}, nil
}

type deadlineConn struct{ net.Conn }

func (c deadlineConn) Read(data []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Read(data)
}

// Write also gives more time to a Read that already waits for the answer.
func (c deadlineConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(data)
}

// NewReader reads p from offset, and opens it again where a transfer broke off.
// Servers drop the connection of a reader that pauses, as one behind a slow mapper
// does. open must fail with [storage.ErrChanged] rather than read another version.
func NewReader(ctx context.Context, p storage.Path, offset int64, open func(offset int64) (io.ReadCloser, error)) (io.ReadCloser, error) {
	body, err := open(offset)
	if err != nil {
		return nil, err
	}
	return &resumingReader{ctx: ctx, path: p, offset: offset, body: body, reopen: open, pauses: Pauses(4)}, nil
}

type resumingReader struct {
	ctx    context.Context
	path   storage.Path
	offset int64
	body   io.ReadCloser
	pauses backoff.BackOff
	reopen func(offset int64) (io.ReadCloser, error)
	err    error
}

func (r *resumingReader) Read(data []byte) (int, error) {
	r.pauses.Reset()
	for try := 0; r.err == nil; try++ {
		r.err = r.ctx.Err()
		if r.err != nil {
			break
		}
		n, err := r.body.Read(data)
		r.offset += int64(n)
		switch {
		case err == nil || err == io.EOF:
			return n, err
		case n > 0:
			return n, nil // the next read meets the error again
		case try == maxResumes:
			r.err = err
		default:
			r.err = r.resume()
		}
	}
	return 0, storage.PathError("read", r.path, r.err)
}

func (r *resumingReader) resume() error {
	if err := retry.Sleep(r.ctx, r.pauses.NextBackOff()); err != nil {
		return err
	}
	body, err := r.reopen(r.offset)
	if err == nil {
		_ = r.body.Close()
		r.body = body
	}
	return err
}

func (r *resumingReader) Close() error { return r.body.Close() }
