// Package yarnhistory reads the history file that the Java master of a MapReduce job leaves,
// and tells the same in Heddle's terms: a summary with counters and stages, and a report of task attempts.
//
// The settings that Heddle writes have that master put the file in its own container, as JSON.
package yarnhistory

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/api/heddlev1"
)

// Variable names the folder in which MapReduce's master leaves its history.
const Variable = "HEDDLE_JOB_HISTORY"

// longestEvent has room for ten thousand counters.
const longestEvent = 4 << 20

// Read reads the history in dir. If there is none, its error is [fs.ErrNotExist].
// The report names each node by its id in YARN, which is a host and a port.
func Read(ctx context.Context, dir string) (*heddlev1.Summary, *heddlev1.Report, error) {
	// The file is in a folder named after the user, and gets its suffix once it is whole.
	names, _ := fs.Glob(os.DirFS(dir), "*/*.jhist") // Only a pattern can be at fault.
	if len(names) == 0 {
		return nil, nil, fmt.Errorf("%s has no job's history: %w", dir, fs.ErrNotExist)
	}
	file, err := os.Open(filepath.Join(dir, names[0]))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	summary, report, err := parse(ctx, file)
	if err != nil {
		return nil, nil, fmt.Errorf("the job's history cannot be read, so its counters and tasks are not known: %w", err)
	}
	return summary, report, nil
}

// parse reads a line with the format's name, one with Avro's schema, and then an event a line.
func parse(ctx context.Context, r io.Reader) (*heddlev1.Summary, *heddlev1.Report, error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, longestEvent)
	if !lines.Scan() || lines.Text() != "Avro-Json" || !lines.Scan() {
		return nil, nil, errors.Join(errors.New("it is not JSON: leave mapreduce.jobhistory.jhist.format as Heddle sets it"), lines.Err())
	}
	job := newJob()
	for number := 3; lines.Scan(); number++ {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		if err := job.addLine(lines.Bytes()); err != nil {
			return nil, nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, nil, err
	}
	if job.ended == 0 {
		return nil, nil, errors.New("it does not reach the job's end")
	}
	summary, report := job.result()
	return summary, report, nil
}

func (j *job) addLine(line []byte) error {
	if len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	var wrapper struct {
		Type string `json:"type"`
		// Avro writes a union as an object whose one key is the name of the type.
		Event map[string]*event `json:"event"`
	}
	if err := json.Unmarshal(line, &wrapper); err != nil {
		return err
	}
	for _, e := range wrapper.Event {
		if e != nil && len(wrapper.Event) == 1 {
			return j.add(wrapper.Type, e)
		}
	}
	return errors.New("it is not one event")
}

// An event has the fields that matter here, of every type of event. Times are Unix milliseconds.
type event struct {
	LaunchTime        int64 `json:"launchTime"`
	StartTime         int64 `json:"startTime"`
	MapFinishTime     int64 `json:"mapFinishTime"`
	ShuffleFinishTime int64 `json:"shuffleFinishTime"`
	SortFinishTime    int64 `json:"sortFinishTime"`
	FinishTime        int64 `json:"finishTime"`

	TotalMaps    uint32 `json:"totalMaps"`
	TotalReduces uint32 `json:"totalReduces"`

	TaskID      string `json:"taskid"`
	AttemptID   string `json:"attemptId"`
	ContainerID string `json:"containerId"`
	TrackerName string `json:"trackerName"`
	Hostname    string `json:"hostname"`
	Port        int    `json:"port"`
	Status      string `json:"status"`
	Error       string `json:"error"`

	Counters      counterGroups `json:"counters"`
	TotalCounters counterGroups `json:"totalCounters"`
}
