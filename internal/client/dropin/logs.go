package dropin

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/logs"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

func printLogs(ctx context.Context, s session, words []string) error {
	app, err := s.application(ctx, words[0])
	if err != nil {
		return err
	}
	var container uint64
	if id := strings.Join(s.flags["-containerId"], " "); id != "" {
		container, _ = strconv.ParseUint(id[strings.LastIndexByte(id, '_')+1:], 10, 64)
		if container == 0 || yarn.ContainerID(app.GetId(), container) != id {
			return fmt.Errorf("%s is no container of %s", id, app.GetId())
		}
	}
	streams, err := s.selection("-log_files", []string{"STDOUT", "STDERR"}, "STDOUT", "STDERR")
	if err != nil {
		return err
	}
	terminal := cli.IsTerminal(os.Stdout)
	var last *heddlev1.LogChunk
	closeLog := func() {
		if last != nil {
			s.row("\nEnd of LogType:%s\n", cli.Enum(last.GetStream()))
		}
	}
	defer closeLog()
	for chunk, err := range s.client.Logs(ctx, app.GetId(), container) {
		if err != nil {
			return err
		}
		if chunk.GetUnreached() {
			fmt.Fprintln(os.Stderr, "Warning:", cli.Line(logs.Unreached(chunk)))
		}
		stream, data := cli.Enum(chunk.GetStream()), string(chunk.GetData())
		if !slices.Contains(streams, strings.ToUpper(stream)) {
			continue
		}
		if chunk.GetContainerId() != last.GetContainerId() || chunk.GetStream() != last.GetStream() {
			closeLog()
			s.row("Container: %s on %s\nLogType:%s\nLogContents:", yarn.ContainerID(app.GetId(), chunk.GetContainerId()), chunk.GetNode(), stream)
		}
		last = chunk
		if terminal {
			data = cli.Text(data)
		}
		if _, err := s.out.WriteString(data); err != nil {
			return err
		}
	}
	return nil
}
