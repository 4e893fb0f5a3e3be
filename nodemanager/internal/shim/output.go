package shim

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/heddle/heddle/nodemanager/internal/rotatinglog"
)

const (
	stderrTail = 3 << 10
	// drainTimeout bounds the wait for a pipe that was passed out of the tree.
	drainTimeout = 5 * time.Second
)

// output carries a program's stdout and stderr to its logs.
type output struct {
	logs             [2]rotatinglog.Writer
	paced            [2]pacedWriter
	readers, writers [2]*os.File
	tail             tailBuffer
	copying          sync.WaitGroup
	// ended is closed with the program's tree, and release once no reader is to be waited for.
	ended, release chan struct{}
}

func newOutput(spec Spec) *output {
	o := &output{ended: make(chan struct{}), release: make(chan struct{})}
	for i, name := range []string{Stdout, Stderr} {
		o.logs[i] = rotatinglog.Writer{Path: filepath.Join(spec.Dir, name), Limit: spec.LogLimit}
		o.paced[i] = pacedWriter{
			log: &o.logs[i], limit: spec.LogLimit, timeout: spec.ReaderTimeout,
			news: make(chan int64, 1), release: o.release, heard: time.Now(),
		}
	}
	return o
}

func (o *output) setPosition(read Positions) {
	for i, position := range read {
		o.paced[i].setPosition(position)
	}
}

// openPipes returns the program's ends.
func (o *output) openPipes(spec Spec) (_ []*os.File, err error) {
	for i := range o.writers {
		if o.readers[i], o.writers[i], err = os.Pipe(); err != nil {
			return nil, err
		}
		if err := spec.Account.GivePipe(o.writers[i]); err != nil {
			return nil, err
		}
	}
	return o.writers[:], nil
}

// start is called once the program has its ends of the pipes.
func (o *output) start() {
	for i, sink := range []io.Writer{&o.paced[0], io.MultiWriter(&o.paced[1], &o.tail)} {
		o.writers[i].Close()
		o.copying.Go(func() {
			defer o.logs[i].Close()
			_, _ = io.Copy(sink, &drainingPipe{file: o.readers[i], ended: o.ended, timeout: drainTimeout}) // Only the timeout ends it early.
		})
	}
}

// finish drains the pipes and returns the end of stderr. It waits for a reader
// only until the container is ordered to stop.
func (o *output) finish(ordered bool, orders <-chan Order) []byte {
	for _, reader := range o.readers {
		_ = reader.SetReadDeadline(time.Now().Add(drainTimeout))
	}
	close(o.ended)
	go func() {
		if !ordered {
			<-orders
		}
		close(o.release)
	}()
	o.copying.Wait()
	return o.tail
}

// A drainingPipe counts only reads towards its timeout, and not the time that
// its bytes wait for the log's reader.
type drainingPipe struct {
	file    *os.File
	ended   <-chan struct{}
	timeout time.Duration
}

func (p *drainingPipe) Read(data []byte) (int, error) {
	select {
	case <-p.ended:
		began := time.Now()
		_ = p.file.SetReadDeadline(began.Add(p.timeout))
		defer func() { p.timeout -= time.Since(began) }()
	default:
	}
	return p.file.Read(data)
}

type tailBuffer []byte

func (t *tailBuffer) Write(data []byte) (int, error) {
	last := func(b []byte) []byte { return b[max(len(b)-stderrTail, 0):] }
	*t = last(append(*t, last(data)...))
	return len(data), nil
}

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
