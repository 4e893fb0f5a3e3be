package logs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/cluster/logformat"
)

// longestHeldLine is how much of an unfinished line waits for its end.
const longestHeldLine = 1 << 20

const gapCause = "it got more than its node's logLimit ahead while no client was attached, " +
	"or as it was stopped, or the node's disk was full"

// A Printer merges the output of a command's copies. One copy's bytes pass
// unchanged; those of several are mixed only between lines.
type Printer struct {
	stdout, stderr io.Writer
	display        display.Display
	byLine         bool
	unfinished     map[logformat.ID][]byte
	warned         map[logformat.ID]bool
	received       int64
	// err is from writing to stdout.
	err error
	// gap is set once part of a copy's stdout is missing.
	gap error
}

// NewPrinter returns a printer for the output of so many copies.
func NewPrinter(stdout, stderr io.Writer, console display.Display, copies int) *Printer {
	return &Printer{
		stdout: stdout, stderr: stderr, display: console, byLine: copies > 1,
		warned: map[logformat.ID]bool{}, unfinished: map[logformat.ID][]byte{},
	}
}

func (p *Printer) print(chunk *heddlev1.LogChunk) {
	id, data := logformat.IDOf(chunk), chunk.GetData()
	if chunk.GetGap() {
		p.finishLine(id)
		if p.warned[id] {
			return
		}
		p.warned[id] = true
		p.display.Warn(fmt.Sprintf("part of the %s of container %d is missing: %s", id.Title(), id.Container, gapCause))
		if id.Stream == heddlev1.LogStream_LOG_STREAM_STDOUT {
			p.gap = errors.New("part of stdout is missing")
		}
		return
	}
	p.received += int64(len(data))
	if p.byLine {
		data = append(p.unfinished[id], data...)
		delete(p.unfinished, id)
		if end := bytes.LastIndexByte(data, '\n') + 1; end < len(data) && len(data)-end < longestHeldLine {
			data, p.unfinished[id] = data[:end], bytes.Clone(data[end:])
		}
	}
	p.write(id, data)
}

// flush ends the lines that their copies left unfinished.
func (p *Printer) flush() {
	for _, id := range slices.SortedFunc(maps.Keys(p.unfinished), logformat.ID.Compare) {
		p.finishLine(id)
	}
}

func (p *Printer) finishLine(id logformat.ID) {
	if line, ok := p.unfinished[id]; ok {
		delete(p.unfinished, id)
		p.write(id, append(line, '\n'))
	}
}

func (p *Printer) write(id logformat.ID, data []byte) {
	switch {
	case id.Stream == heddlev1.LogStream_LOG_STREAM_STDERR:
		_, _ = p.stderr.Write(data) // A command does not fail because its display does.
	case p.err == nil:
		_, p.err = p.stdout.Write(data)
	}
}

// PrintKept prints the output of an embedded run that has ended.
func (p *Printer) PrintKept(ctx context.Context, workDir, id string) error {
	history, err := HistoryIn(workDir)
	if err != nil {
		return err
	}
	for chunk, err := range history.Chunks(ctx, Query{Application: id}) {
		if err != nil {
			return fmt.Errorf("%s has succeeded, but its output cannot be printed again: %w", id, err)
		}
		if chunk.GetFile() == "" {
			p.print(chunk)
		}
	}
	p.flush()
	if err := cmp.Or(p.err, p.gap); err != nil {
		return fmt.Errorf("the output is not whole: %w", err)
	}
	return nil
}
