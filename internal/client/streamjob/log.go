package streamjob

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/streaming"
	"github.com/heddle/heddle/internal/storage"
)

// The loggers of Hadoop's client.
const (
	streamLogger = "streaming.StreamJob"
	jobLogger    = "mapreduce.Job"
	yarnLogger   = "impl.YarnClientImpl"
)

// A hadoopLog is a display in the words and Log4j layout of Hadoop's client,
// which mrjob and workflow tools parse. It never redraws.
type hadoopLog struct {
	w io.Writer

	mu       sync.Mutex
	job      string
	progress string
	shown    map[string]bool
}

func (l *hadoopLog) print(level, logger, message string) {
	fmt.Fprintf(l.w, "%s %s %s: %s\n", time.Now().Format("2006-01-02 15:04:05,000"), level, logger, cli.Text(message))
}

func (l *hadoopLog) Note(text string) { l.remark("INFO", text) }
func (l *hadoopLog) Warn(text string) { l.remark("WARN", text) }

func (l *hadoopLog) remark(level, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.print(level, streamLogger, text)
}

// Write takes the id of a detached job.
func (l *hadoopLog) Write(id []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.announce(strings.TrimSpace(string(id)))
	l.print("INFO", streamLogger, "Job is running in background.")
	return len(id), nil
}

func (l *hadoopLog) announce(application string) {
	if l.job == "" {
		l.job = streaming.JobID(application)
		l.print("INFO", yarnLogger, "Submitted application "+application)
		l.print("INFO", jobLogger, "Running job: "+l.job)
	}
}

func (l *hadoopLog) Status(app *heddlev1.Application) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.announce(app.GetId())
	for _, notice := range app.GetSummary().GetNotices() {
		if !l.shown[notice] && !strings.Contains(app.GetDiagnostics(), notice) {
			l.print("WARN", jobLogger, notice)
		}
		l.shown[notice] = true
	}
	if reason := display.Waiting(app); reason != "" && !l.shown[reason] {
		l.shown[reason] = true
		l.print("INFO", jobLogger, "Waiting: "+reason)
	}
	var percent [2]int
	for i, stage := range app.GetSummary().GetStages() {
		percent[min(i, 1)] = int(100 * stage.GetProgress())
	}
	if progress := fmt.Sprintf(" map %d%% reduce %d%%", percent[0], percent[1]); progress != l.progress {
		l.progress = progress
		l.print("INFO", jobLogger, progress)
	}
}

func (l *hadoopLog) End(app *heddlev1.Application) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch diagnostics := strings.TrimSpace(app.GetDiagnostics()); app.GetState() {
	case heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED:
		for _, line := range display.Diagnoses(app) {
			l.print("WARN", jobLogger, line)
		}
		l.print("INFO", jobLogger, "Job "+l.job+" completed successfully")
	case heddlev1.ApplicationState_APPLICATION_STATE_FAILED:
		if task, attempt, ok := failedTask(app); ok {
			l.print("INFO", jobLogger, "Task Id : "+attempt+", Status : FAILED\n"+diagnostics)
			diagnostics = "Task failed " + task
		}
		l.print("INFO", jobLogger, "Job "+l.job+" failed with state FAILED due to: "+diagnostics)
	case heddlev1.ApplicationState_APPLICATION_STATE_KILLED:
		l.print("INFO", jobLogger, "Job "+l.job+" failed with state KILLED due to: "+diagnostics)
	default:
		return
	}
	l.print("INFO", jobLogger, CounterBlock(app.GetSummary().GetCounters()))
}

// failedTask finds the task, if any, that the diagnostics open with. Hadoop's
// tools look for the cause of a failure only under an attempt's id.
func failedTask(app *heddlev1.Application) (task, attempt string, ok bool) {
	match := regexp.MustCompile(`^(?:[^\n;]*; )?(map|reduce) (\d+) failed(?: (\d+) times)?`).FindStringSubmatch(app.GetDiagnostics())
	if match == nil {
		return "", "", false
	}
	index, _ := strconv.ParseUint(match[2], 10, 32)
	failures, _ := strconv.ParseUint(match[3], 10, 32) // absent if there was one
	id := &mrpb.AttemptID{Task: uint32(index), Number: uint32(max(1, failures) - 1)}
	task, attempt = streaming.TaskIDs(app.GetId(), match[1] == "map", id)
	return task, attempt, true
}

// CounterBlock lists counters as Hadoop does.
func CounterBlock(counters []*heddlev1.Counter) string {
	var block strings.Builder
	fmt.Fprintf(&block, "Counters: %d", len(counters))
	counters = slices.SortedStableFunc(slices.Values(counters), func(a, b *heddlev1.Counter) int {
		return strings.Compare(a.GetGroup(), b.GetGroup())
	})
	for i, counter := range counters {
		if i == 0 || counter.GetGroup() != counters[i-1].GetGroup() {
			block.WriteString("\n\t" + cli.Line(counter.GetGroup()))
		}
		fmt.Fprintf(&block, "\n\t\t%s=%d", cli.Line(counter.GetName()), counter.GetValue())
	}
	return block.String()
}

// finish prints the command's last lines.
func (l *hadoopLog) finish(output storage.Path, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch ended, ran := errors.AsType[*submit.EndedError](err); {
	case err == nil:
		if !output.IsZero() {
			l.print("INFO", streamLogger, "Output directory: "+output.HadoopURL())
		}
		return
	case ran:
		if ended.Logs != "" {
			l.print("INFO", streamLogger, "Full logs: "+ended.Logs)
		}
		l.print("ERROR", streamLogger, "Job not successful!")
	case cli.ExitCode(err) == exitNotLaunched:
		l.print("ERROR", streamLogger, "Error Launching job : "+err.Error())
	default:
		l.print("ERROR", streamLogger, err.Error())
	}
	fmt.Fprintln(l.w, "Streaming Command Failed!")
}
