package shim

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/heddle/heddle/nodemanager/internal/taillog"
)

const (
	stderrTail = 3 << 10
	// drainPatience bounds the wait for a pipe that was passed out of the tree.
	drainPatience = 5 * time.Second
)

// output carries a program's stdout and stderr to its logs.
type output struct {
	logs             [2]taillog.Writer
	readers, writers [2]*os.File
	tail             tailBuffer
	copying          sync.WaitGroup
}

func captureOutput(spec Spec) (_ *output, err error) {
	o := new(output)
	for i, name := range []string{Stdout, Stderr} {
		o.logs[i] = taillog.Writer{Path: filepath.Join(spec.Dir, name), Limit: spec.LogLimit}
		if o.readers[i], o.writers[i], err = os.Pipe(); err != nil {
			return nil, err
		}
		if err := spec.Account.GivePipe(o.writers[i]); err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *output) files() []*os.File { return o.writers[:] }

// start is called once the program has its ends of the pipes.
func (o *output) start() {
	for i, sink := range []io.Writer{&o.logs[0], io.MultiWriter(&o.logs[1], &o.tail)} {
		o.writers[i].Close()
		o.copying.Go(func() {
			defer o.logs[i].Close()
			_, _ = io.Copy(sink, o.readers[i]) // Only the deadline ends it early.
		})
	}
}

// finish drains the pipes and returns the end of stderr.
func (o *output) finish() []byte {
	for _, reader := range o.readers {
		_ = reader.SetReadDeadline(time.Now().Add(drainPatience))
	}
	o.copying.Wait()
	return o.tail
}

type tailBuffer []byte

func (t *tailBuffer) Write(data []byte) (int, error) {
	last := func(b []byte) []byte { return b[max(len(b)-stderrTail, 0):] }
	*t = last(append(*t, last(data)...))
	return len(data), nil
}
