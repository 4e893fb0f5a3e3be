package shim

import (
	"io"
	"time"
)

// readFormat is the line on the FIFO that says how far a reader has come in stdout
// and in stderr. It is not JSON, which a shim of 0.1.0 would take for an order.
const readFormat = "read %d %d\n"

// Positions are places in a container's stdout and stderr.
type Positions [2]int64

// A pacedWriter keeps a log from dropping bytes that its reader has yet to get.
// It waits instead, and so in turn does the program, once its pipe is full.
type pacedWriter struct {
	log   io.Writer
	limit int64
	// timeout is how long the reader may be silent before it counts as gone.
	timeout time.Duration
	// news has the reader's latest position, and release ends all waiting.
	news    chan int64
	release <-chan struct{}

	written, read int64
	heard         time.Time
}

// setPosition passes on the reader's position. Only one goroutine may call it.
func (w *pacedWriter) setPosition(position int64) {
	select {
	case earlier := <-w.news:
		position = max(position, earlier)
	default:
	}
	w.news <- position
}

func (w *pacedWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n, err := w.log.Write(rest[:w.awaitRoom(int64(len(rest)))])
		if err != nil {
			return len(data) - len(rest) + n, err
		}
		rest, w.written = rest[n:], w.written+int64(n)
	}
	return len(data), nil
}

// awaitRoom returns how many of the wanted bytes may be written.
func (w *pacedWriter) awaitRoom(wanted int64) int64 {
	for {
		if room := w.read + w.limit - w.written; room > 0 {
			return min(room, wanted)
		}
		if len(w.news) > 0 {
			w.note(<-w.news)
			continue
		}
		select {
		case position := <-w.news:
			w.note(position)
		case <-time.After(w.timeout - time.Since(w.heard)):
			return wanted
		case <-w.release:
			return wanted
		}
	}
}

func (w *pacedWriter) note(position int64) { w.read, w.heard = max(w.read, position), time.Now() }
