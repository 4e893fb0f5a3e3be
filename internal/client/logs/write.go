// Package logs reads containers' output from a cluster, or from the history of embedded runs, and prints it.
package logs

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/cluster/logformat"
)

// Unreached is the warning for a node that did not give its logs.
func Unreached(notice *heddlev1.LogChunk) string {
	if notice.GetLost() {
		return "node " + notice.GetNode() + " was lost, and with it any output of the containers that it was running"
	}
	return "node " + notice.GetNode() + " did not answer, so any output that it alone has is missing"
}

// Write writes containers' output, each log under a heading. The bytes
// are unchanged, except that a terminal is kept safe from them. The display is
// told of nodes that did not answer.
func Write(w io.Writer, console display.Display, chunks iter.Seq2[*heddlev1.LogChunk, error]) (written bool, _ error) {
	terminal := cli.IsTerminal(w)
	heading, lineOpen, unreached := "", false, map[string]bool{}
	for chunk, err := range chunks {
		if err != nil {
			return heading != "", err
		}
		if chunk.GetUnreached() && !unreached[Unreached(chunk)] {
			unreached[Unreached(chunk)] = true
			console.Warn(Unreached(chunk))
		}
		data := chunk.GetData()
		if len(data) == 0 {
			continue
		}
		var out bytes.Buffer
		if own := fmt.Sprintf("==> container %d on %s, %s <==\n",
			chunk.GetContainerId(), cli.Line(chunk.GetNode()), cli.Line(logformat.IDOf(chunk).Title())); own != heading {
			heading = own
			if lineOpen {
				out.WriteByte('\n')
			}
			out.WriteString(heading)
		}
		if terminal {
			data = []byte(cli.Text(string(data)))
		}
		out.Write(data)
		lineOpen = data[len(data)-1] != '\n'
		if _, err := out.WriteTo(w); err != nil {
			return true, err
		}
	}
	return heading != "", nil
}
