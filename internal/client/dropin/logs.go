package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/logs"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

// printContainerLogs finds the application in the first container's id.
func printContainerLogs(ctx context.Context, s session, ids []string) error {
	application, _, err := parseContainerID(ids[0])
	if err != nil {
		return err
	}
	return printLogs(ctx, s, []string{application})
}

func parseContainerID(id string) (application string, container uint64, err error) {
	if match := regexp.MustCompile(`^container(?:_e\d+)?(_\d+_\d+)_\d+_(\d+)$`).FindStringSubmatch(id); match != nil {
		if container, err := strconv.ParseUint(match[2], 10, 64); err == nil && container > 0 {
			return "application" + match[1], container, nil
		}
	}
	return "", 0, fmt.Errorf("%s is no container's id", id)
}

func printLogs(ctx context.Context, s session, words []string) error {
	app, err := s.application(ctx, words[0])
	if err != nil {
		return err
	}
	streams, err := s.streams()
	if err != nil {
		return err
	}
	if len(s.flags["-containerId"]) == 0 {
		return s.printLog(ctx, app, 0, streams)
	}
	for _, id := range s.flags["-containerId"] {
		application, container, err := parseContainerID(id)
		if err != nil || application != app.GetId() {
			return fmt.Errorf("%s is no container of %s", id, app.GetId())
		}
		if err := s.printLog(ctx, app, container, streams); err != nil {
			return err
		}
	}
	return nil
}

// streams returns the logs that are asked for. Among them a script may name
// files that only Hadoop's containers have, such as syslog.
func (s session) streams() ([]string, error) {
	all := []string{"stdout", "stderr"}
	names, patterns := slices.Concat(s.list("-log_files"), s.list("-logFiles")), s.flags["-log_files_pattern"]
	if len(names)+len(patterns) == 0 || slices.Contains(names, "ALL") || slices.Contains(names, ".*") {
		return all, nil
	}
	pattern, err := regexp.Compile(cmp.Or(strings.Join(patterns, "|"), "^$"))
	if err != nil {
		return nil, fmt.Errorf("-log_files_pattern: %w", err)
	}
	chosen := slices.DeleteFunc(all, func(stream string) bool {
		return !slices.Contains(names, strings.ToUpper(stream)) && !pattern.MatchString(stream)
	})
	if len(chosen) == 0 {
		return nil, errors.New("no log has such a name: a container has only stdout and stderr")
	}
	return chosen, nil
}

// printLog prints one container's streams, or all containers' for zero.
func (s session) printLog(ctx context.Context, app *heddlev1.Application, container uint64, streams []string) error {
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
		if !slices.Contains(streams, stream) {
			continue
		}
		if chunk.GetContainerId() != last.GetContainerId() || chunk.GetStream() != last.GetStream() {
			closeLog()
			id := yarn.ContainerID(app.GetId(), chunk.GetContainerId())
			s.row("Container: %s on %s\nLogType:%s\nLogContents:", id, chunk.GetNode(), stream)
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
