package storage

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
	"unicode/utf8"
)

const (
	dialTimeout = 10 * time.Second
	// stallTimeout is how long a server may be silent in mid-transfer. It spans
	// two of the heartbeats in an idle HDFS write.
	stallTimeout = 70 * time.Second
	// maxResumes is how often in a row a read may break off with nothing gained.
	maxResumes = 4
)

// ErrChanged means that a file was replaced while it was being read.
var ErrChanged = errors.New("the file changed while it was being read")

var errNotUTF8 = errors.New("names in this store must be UTF-8")

// checkRemoteName keeps out names that a server would alter in silence.
func checkRemoteName(p Path) error {
	if !utf8.ValidString(p.name) {
		return errNotUTF8
	}
	return nil
}

// pause waits longer with each try, up to a second.
func pause(ctx context.Context, try int) error {
	select {
	case <-time.After(min(10*time.Millisecond<<min(max(try, 0), 7), time.Second)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dialImpatiently makes a connection that fails once its peer stalls.
func dialImpatiently(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(data []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Read(data)
}

// Write also gives more time to a Read that already waits for the answer.
func (c impatientConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(data)
}

// A resumingReader carries on where a transfer broke off. Servers drop the
// connection of a reader that pauses, as one behind a slow mapper does.
type resumingReader struct {
	ctx    context.Context
	path   Path
	offset int64
	body   io.ReadCloser
	// reopen fails with ErrChanged rather than read another version.
	reopen func(offset int64) (io.ReadCloser, error)
	err    error
}

func (r *resumingReader) Read(data []byte) (int, error) {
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
			r.err = r.resume(try)
		}
	}
	return 0, pathError("read", r.path, r.err)
}

func (r *resumingReader) resume(try int) error {
	if err := pause(r.ctx, 2*try); err != nil {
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
