// Package reports holds what the writers and readers of applications' reports share.
package reports

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/base/units"
)

const (
	// Format is the version of the stored form.
	Format = 1
	// MaxSize is the most that a stored report may take.
	MaxSize = 12 * units.MiB
	// FilePrefix starts the name of each report among an application's logs.
	FilePrefix = "report-"

	longWait = 30 * time.Second
)

// FileName names the report of an ApplicationMaster. Later ones sort last.
func FileName(attempt uint32) string { return fmt.Sprintf("%s%010d", FilePrefix, attempt) }

// Diagnoses returns the ApplicationMaster's diagnoses, and one that it cannot
// make: of the time before it started.
func Diagnoses(app *heddlev1.Application, now time.Time) []*heddlev1.Diagnosis {
	found := slices.Clone(app.GetSummary().GetDiagnoses())
	if app.GetEnded() != nil {
		now = app.GetEnded().AsTime()
	}
	submitted, started := app.GetSubmitted().AsTime(), now
	if app.GetStarted() != nil {
		started = app.GetStarted().AsTime()
	}
	if waited, whole := started.Sub(submitted), now.Sub(submitted); waited >= longWait && 4*waited >= whole {
		found = append(found, &heddlev1.Diagnosis{
			Title: "Long queueing",
			Evidence: fmt.Sprintf("it spent %v of its %v waiting to start in the queue %s",
				waited.Round(time.Second), whole.Round(time.Second), app.GetQueue()),
			Advice: "raise --priority, lower --memory or --cpus, or choose another --queue",
		})
	}
	return found
}

// FailedContainers lists, in order, the containers in which an attempt failed.
func FailedContainers(report *heddlev1.Report) []uint64 {
	var containers []uint64
	for _, attempt := range report.GetAttempts() {
		if attempt.GetState() == heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED {
			containers = append(containers, attempt.GetContainerId())
		}
	}
	slices.Sort(containers)
	return slices.Compact(containers)
}

// header is the protobuf field 2047, of 15 bytes, which a reader from before
// checksums takes for a field that it does not know.
var header = checksum.Header{Before: "\xfa\x7f\x0fcrc32c "}

// uncheckedStart is the field that a report of 0.1.0 begins with: format 1.
const uncheckedStart = "\x08\x01"

// Marshal gives a report's stored form.
func Marshal(report *heddlev1.Report) ([]byte, error) {
	data, err := proto.Marshal(report)
	return header.Add(data), err
}

// Unmarshal reads the stored form, from a file that errors call path.
func Unmarshal(path string, stored []byte) (*heddlev1.Report, error) {
	report := new(heddlev1.Report)
	data, err := header.VerifyUnless(uncheckedStart, stored)
	if err != nil || proto.Unmarshal(data, report) != nil {
		return nil, fmt.Errorf("%s %w: remove it; the application's outcome and output do not depend on it", path, checksum.ErrDamaged)
	}
	if report.GetFormat() == 0 || report.GetFormat() > Format {
		return nil, fmt.Errorf("%s has format %d, and this build reads 1 to %d", path, report.GetFormat(), Format)
	}
	return report, nil
}
