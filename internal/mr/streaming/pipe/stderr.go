package pipe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	// stderrBuffer is also the length at which a line is passed on unfinished.
	stderrBuffer = 64 << 10
	// tailSize is how much of stderr a failure quotes.
	tailSize = 4 << 10
)

// A stderr sorts a command's stderr into reporter lines and log.
type stderr struct {
	Command
	log    []byte // from one read
	recent []byte
	warned bool
}

func newStderr(c Command) *stderr { return &stderr{Command: c} }

func (s *stderr) consume(r io.Reader) error {
	buf := make([]byte, 0, stderrBuffer)
	for {
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		whole := bytes.LastIndexAny(buf, "\r\n") + 1
		if err != nil || whole == 0 && len(buf) == cap(buf) {
			whole = len(buf)
		}
		s.sort(buf[:whole])
		buf = buf[:copy(buf, buf[whole:])]
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *stderr) sort(lines []byte) {
	prefix := []byte(s.ReporterPrefix)
	s.log = s.log[:0]
	for bytes.Contains(lines, prefix) && len(lines) > 0 {
		end := bytes.IndexAny(lines, "\r\n") + 1
		if end == 0 {
			end = len(lines)
		} else if bytes.HasPrefix(lines[end-1:], []byte("\r\n")) {
			end++
		}
		if report, ok := bytes.CutPrefix(lines[:end], prefix); !ok || !s.report(string(report)) {
			s.log = append(s.log, lines[:end]...)
		}
		lines = lines[end:]
	}
	s.log = append(s.log, lines...)
	if len(s.log) > 0 {
		_, _ = s.Log.Write(s.log) // a full log must not fail the task
		s.recent = append(s.recent, s.log[max(0, len(s.log)-tailSize):]...)
		s.recent = s.recent[:copy(s.recent, s.recent[max(0, len(s.recent)-tailSize):])]
	}
}

// report acts on a line after its prefix, and reports whether it made sense.
func (s *stderr) report(line string) bool {
	if status, ok := strings.CutPrefix(line, "status:"); ok {
		s.Reporter.SetStatus(strings.TrimSpace(status))
		return true
	}
	if counter, ok := strings.CutPrefix(line, "counter:"); ok {
		group, rest, _ := strings.Cut(strings.TrimSpace(counter), ",")
		name, digits, _ := strings.Cut(rest, ",")
		if amount, err := strconv.ParseInt(digits, 10, 64); err == nil {
			s.Reporter.Count(group, name, amount)
			return true
		}
	}
	if !s.warned {
		s.warned = true
		s.Reporter.Warn(
			fmt.Sprintf("the %s wrote a reporter line that is neither counter:GROUP,NAME,AMOUNT nor status:TEXT; it is in the task's log", s.Role))
	}
	return false
}

// tail returns the last lines that were logged. It leaves out the working
// directory, so that one fault reads the same in every attempt.
func (s *stderr) tail() string {
	text := strings.TrimRight(string(s.recent), "\r\n")
	if s.Dir != "" {
		text = strings.ReplaceAll(text, s.Dir+"/", "")
	}
	if _, lines, ok := strings.Cut(text, "\n"); ok && len(s.recent) == tailSize {
		return "...\n" + lines
	}
	return text
}
