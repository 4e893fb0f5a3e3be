// Package logformat is the form in which the kept end of a container's log is
// stored and sent, so that a reader can go on from where it stopped.
package logformat

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

const (
	gapFormat = "[heddle: the first %d bytes of this log were not kept]\n"
	// LongestGap bounds the line that a stored log may begin with.
	LongestGap = len(gapFormat) + 18
)

var gapLine = lazy.Regexp(`^\[heddle: the first (\d{1,18}) bytes of this log were not kept\]\n`)

// A Tail is what is left of a log. It can be read once.
type Tail struct {
	ID
	Node string
	// Start is the place in the stream of the first byte of Kept.
	Start int64
	Kept  io.Reader
}

// Stored is the log as a file: its bytes, after a line that says how many are gone.
func (t Tail) Stored() io.Reader {
	if t.Start == 0 {
		return t.Kept
	}
	return io.MultiReader(strings.NewReader(fmt.Sprintf(gapFormat, t.Start)), t.Kept)
}

// Load reads what [Tail.Stored] gave.
func Load(id ID, node string, stored io.Reader) Tail {
	content := bufio.NewReader(stored)
	tail := Tail{ID: id, Node: node, Kept: content}
	head, _ := content.Peek(LongestGap) // A lasting error comes again with the next read.
	if match := gapLine().FindSubmatch(head); match != nil {
		tail.Start, _ = strconv.ParseInt(string(match[1]), 10, 64) // The pattern admits only numbers that fit.
		_, _ = content.Discard(len(match[0]))
	}
	return tail
}

// At returns the same log from a place in the file that [Load] read, where rest reads on.
func (t Tail) At(place int64, rest io.Reader) Tail {
	if t.Start > 0 {
		place -= int64(len(fmt.Sprintf(gapFormat, t.Start)))
	}
	t.Start, t.Kept = t.Start+place, rest
	return t
}

// Send passes on what lies at and after the place from.
func (t Tail) Send(from int64, send func(*heddlev1.LogChunk) error) error {
	offset := t.Start
	chunk := func(data []byte, gap bool) *heddlev1.LogChunk {
		return &heddlev1.LogChunk{ContainerId: t.Container, Node: t.Node, Stream: t.Stream, File: t.File, Data: data, Offset: offset, Gap: gap}
	}
	if offset > max(from, 0) {
		if err := send(chunk(fmt.Appendf(nil, gapFormat, offset), true)); err != nil {
			return err
		}
	}
	skipped, err := io.Copy(io.Discard, io.LimitReader(t.Kept, from-offset))
	if err != nil {
		return err
	}
	offset += skipped
	return rpc.SendChunks(t.Kept, func(data []byte) error {
		next := chunk(data, false)
		offset += int64(len(data))
		return send(next)
	})
}

// Positions say how far a reader has come in each log.
type Positions map[ID]*heddlev1.LogPosition

// PositionsOf returns where a request goes on from.
func PositionsOf(request *heddlev1.ReadLogsRequest) Positions {
	positions := Positions{}
	for _, position := range request.GetFrom() {
		positions[ID{position.GetContainerId(), position.GetStream(), position.GetFile()}] = position
	}
	return positions
}

// Pass moves a log's position to the end of a chunk.
func (p Positions) Pass(chunk *heddlev1.LogChunk) {
	end := chunk.GetOffset()
	if !chunk.GetGap() {
		end += int64(len(chunk.GetData()))
	}
	p[IDOf(chunk)] = &heddlev1.LogPosition{
		ContainerId: chunk.GetContainerId(), Stream: chunk.GetStream(), File: chunk.GetFile(), Offset: end, Ended: chunk.GetEnded(),
	}
}
