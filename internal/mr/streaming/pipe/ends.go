package pipe

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// pipeSize is modest, since Linux shrinks all new pipes of a user whose pipes
	// take 64 MiB in all.
	pipeSize = 256 << 10
	// maxPipeSize is the most that a command may make of it.
	maxPipeSize = 1 << 20
)

var errStoppedReading = errors.New("the command stopped reading its input")

// A stdinWriter is our end of a command's stdin.
type stdinWriter struct {
	file     *os.File
	progress func()
}

func (in *stdinWriter) Write(p []byte) (int, error) {
	n, err := in.file.Write(p)
	in.progress()
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrDeadlineExceeded) {
		err = errStoppedReading
	}
	return n, err
}

// cutOff fails the write that is blocked, and all later ones.
func (in *stdinWriter) cutOff() { _ = in.file.SetWriteDeadline(time.Now()) }

// An outputReader is our end of a command's stdout or stderr.
type outputReader struct {
	file     *os.File
	progress func()
	// allowance is what may be read after the cut-off: all that the pipe can
	// have held by then, and so all that the command itself wrote.
	allowance int
}

func newOutputReader(file *os.File, progress func()) *outputReader {
	return &outputReader{file, progress, maxPipeSize}
}

func (o *outputReader) Read(p []byte) (int, error) {
	n, err := o.file.Read(p)
	o.progress()
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if o.allowance <= 0 {
		return 0, io.EOF
	}
	control(o.file, func(fd int) { n, err = unix.Read(fd, p) })
	if errors.Is(err, unix.EAGAIN) || n == 0 {
		return 0, io.EOF
	}
	o.allowance -= n
	return max(0, n), err
}

// cutOff makes an empty pipe read as ended, though some process holds it open.
func (o *outputReader) cutOff() { _ = o.file.SetReadDeadline(time.Now()) }

// hasWriter reports whether any process still holds the pipe's other end.
func (o *outputReader) hasWriter() (held bool) {
	control(o.file, func(fd int) {
		events := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, err := unix.Poll(events, 0)
		held = err == nil && events[0].Revents&unix.POLLHUP == 0
	})
	return held
}

// control calls f with the file's descriptor, unless the file is closed.
func control(file *os.File, f func(fd int)) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { f(int(fd)) })
	}
}
