package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/logs"
	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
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
	containers, err := s.containers(app)
	if err != nil {
		return err
	}
	w := logWriter{session: s, app: app, size: math.MaxInt64, terminal: cli.IsTerminal(os.Stdout)}
	_, w.lengthsOnly = s.flags["-show_container_log_info"]
	if size, given := s.flags["-size"]; given {
		if w.size, err = strconv.ParseInt(strings.Join(size, " "), 10, 64); err != nil || w.size == math.MinInt64 {
			return errors.New("-size takes a number of bytes, which is negative for the end of each log")
		}
	}
	wanted, err := s.wantedLogs()
	if err != nil {
		return err
	}
	for _, container := range containers {
		if err := w.copy(ctx, container, wanted); err != nil {
			return err
		}
	}
	// Every container has these two, which are not kept if they are empty.
	if !w.found && !wanted("stdout") && !wanted("stderr") {
		return fmt.Errorf("no log of %s has such a name: -show_container_log_info lists them", app.GetId())
	}
	return nil
}

// containers returns those that are asked for, or zero for all.
func (s session) containers(app *heddlev1.Application) (chosen []uint64, _ error) {
	for _, id := range s.flags["-containerId"] {
		application, container, err := parseContainerID(id)
		if err != nil || application != app.GetId() {
			return nil, fmt.Errorf("%s is no container of %s", id, app.GetId())
		}
		chosen = append(chosen, container)
	}
	if _, given := s.flags["-am"]; given {
		numbers, before := s.list("-am"), len(chosen)
		for _, master := range app.GetMasters() {
			latest := master.GetNumber() == app.GetAttempt() && slices.Contains(numbers, "-1")
			if latest || slices.Contains(numbers, "ALL") || slices.Contains(numbers, fmt.Sprint(master.GetNumber())) {
				chosen = append(chosen, master.GetContainerId())
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("%s has no such ApplicationMaster: -am takes its number, -1 for the latest, or ALL", app.GetId())
		}
	}
	if len(chosen) == 0 {
		return []uint64{0}, nil
	}
	return chosen, nil
}

// wantedLogs tells by its name whether a log is asked for.
func (s session) wantedLogs() (func(name string) bool, error) {
	names, patterns := slices.Concat(s.list("-log_files"), s.list("-logFiles")), s.flags["-log_files_pattern"]
	all := len(names)+len(patterns) == 0 || slices.Contains(names, "ALL") || slices.Contains(names, ".*")
	pattern, err := regexp.Compile(cmp.Or(strings.Join(patterns, "|"), "^$"))
	if err != nil {
		return nil, fmt.Errorf("-log_files_pattern: %w", err)
	}
	return func(name string) bool {
		return all || slices.Contains(names, strings.ToUpper(name)) || pattern.MatchString(name)
	}, nil
}

// A logWriter prints logs as YARN does.
type logWriter struct {
	session
	app *heddlev1.Application
	// size is how much to print of each log: of its end if negative.
	size                  int64
	lengthsOnly, terminal bool
	found                 bool

	// These are of the log that is being printed.
	current *heddlev1.LogChunk
	length  int64
	end     []byte
}

// copy prints one container's logs, or all containers' for zero.
func (w *logWriter) copy(ctx context.Context, container uint64, wanted func(name string) bool) error {
	defer w.closeLog()
	for chunk, err := range w.client.Logs(ctx, w.app.GetId(), container) {
		switch {
		case err != nil:
			return err
		case chunk.GetUnreached():
			fmt.Fprintln(os.Stderr, "Warning:", cli.Line(logs.Unreached(chunk)))
		case wanted(w.name(chunk)):
			if err := w.write(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// name gives YARN's name for a log. A container of a YARN framework redirects its
// output to files named stdout and stderr, so its own streams are its launch's.
func (w *logWriter) name(chunk *heddlev1.LogChunk) string {
	stream := cli.Enum(chunk.GetStream())
	if w.app.GetFront() != "" {
		stream = "prelaunch." + strings.TrimPrefix(stream, "std")
	}
	return cmp.Or(chunk.GetFile(), stream)
}

func (w *logWriter) write(chunk *heddlev1.LogChunk) error {
	if logformat.IDOf(chunk) != logformat.IDOf(w.current) {
		w.closeLog()
		w.current, w.found = chunk, true
		w.row("Container: %s on %s\nLogType:%s", containerName(w.app, chunk.GetContainerId()), chunk.GetNode(), w.name(chunk))
		if !w.lengthsOnly {
			w.row("LogContents:")
		}
	}
	data, before := chunk.GetData(), w.length
	w.length += int64(len(data))
	switch {
	case w.lengthsOnly:
		return nil
	case w.size < 0:
		w.end = append(w.end, data...)
		w.end = w.end[max(int64(len(w.end))+w.size, 0):]
		return nil
	default:
		return w.print(data[:min(int64(len(data)), max(w.size-before, 0))])
	}
}

func (w *logWriter) print(data []byte) error {
	if w.terminal {
		data = []byte(cli.Text(string(data)))
	}
	_, err := w.out.Write(data)
	return err
}

func (w *logWriter) closeLog() {
	switch {
	case w.current == nil:
	case w.lengthsOnly:
		w.row("LogLength:%s\n", fmt.Sprint(w.length))
	default:
		_ = w.print(w.end) // The session's last flush gives the error again.
		w.row("\nEnd of LogType:%s\n", w.name(w.current))
	}
	w.current, w.length, w.end = nil, 0, nil
}

// containerName is the id that a YARN framework knows a container by, which has the attempt that it was granted to.
func containerName(app *heddlev1.Application, container uint64) string {
	attempt := uint32(1)
	for _, master := range app.GetMasters() {
		if app.GetFront() != "" && master.GetContainerId() <= container {
			attempt = master.GetNumber()
		}
	}
	return yarnterms.ContainerID(app.GetId(), attempt, container)
}
