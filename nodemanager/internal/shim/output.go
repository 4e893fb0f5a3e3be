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
