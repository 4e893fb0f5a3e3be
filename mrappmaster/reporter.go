package mrappmaster

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/mrappmaster/internal/job"
)

const (
	// Reports are reportInterval apart, and further as they grow, so that they
	// take at most reportRate bytes a second.
	reportInterval = time.Second
	reportRate     = 256 << 10
	// reportTimeout is how long the last report may hold up the job's end.
	reportTimeout = 5 * time.Second

	maxSettings    = 500
	maxSettingSize = 500
)

// A reporter stores the job's report as it goes. A report that is lost costs
// the job nothing.
type reporter struct {
	container *api.Container
	settings  []*heddlev1.Setting
	log       *slog.Logger

	due time.Time
	// writing is closed when the latest write is over.
	writing chan struct{}
}

func newReporter(container *api.Container, spec *mrpb.Job, log *slog.Logger) *reporter {
	r := &reporter{
		container: container, settings: settingsOf(spec), log: log, due: time.Now().Add(reportInterval), writing: make(chan struct{}),
	}
	close(r.writing)
	return r
}

// offer stores a report if one is due and the last is stored.
func (r *reporter) offer(ctx context.Context, j *job.Job) {
	select {
	case <-r.writing:
		if time.Now().After(r.due) {
			r.put(ctx, j)
		}
	default:
	}
}

func (r *reporter) put(ctx context.Context, j *job.Job) {
	report, now := j.Report(), time.Now()
	report.Started = timestamppb.New(now.Add(-time.Duration(report.GetElapsedMillis()) * time.Millisecond))
	report.Settings = r.settings
	r.due = now.Add(reportInterval + time.Duration(proto.Size(report))*time.Second/reportRate)
	before, done := r.writing, make(chan struct{})
	r.writing = done
	go func() {
		defer close(done)
		<-before
		if err := r.container.PutReport(ctx, report); err != nil && ctx.Err() == nil {
			r.log.Warn("cannot store the report", "error", err)
		}
	}()
}

// A reportingMaster lets the last report, which is written beside the commit,
// reach the store before the application ends.
type reportingMaster struct {
	*api.Master
	tasks *runner
}

func (m reportingMaster) Finish(ctx context.Context, outcome *heddlev1.FinishRequest) error {
	select {
	case written := <-m.tasks.lastReport:
		select {
		case <-written:
		case <-time.After(reportTimeout):
		}
	default:
	}
	return m.Master.Finish(ctx, outcome)
}

// settingsOf leaves out the program's own arguments, which may be secret.
func settingsOf(spec *mrpb.Job) (settings []*heddlev1.Setting) {
	add := func(name, value string) {
		if value != "" && len(settings) < maxSettings {
			settings = append(settings, &heddlev1.Setting{Name: clip.Text(name, maxSettingSize), Value: clip.Text(value, maxSettingSize)})
		}
	}
	add("Program", spec.GetProgram())
	add("Input", strings.Join(spec.GetInputs(), "\n"))
	for _, named := range spec.GetNamedInputs() {
		add("Input "+named.GetName(), strings.Join(named.GetPaths(), "\n"))
	}
	add("Output", spec.GetOutput())
	add("Container", units.Describe(spec.GetContainer()))
	if spec.Reducers != nil {
		add("Reducers", fmt.Sprint(spec.GetReducers()))
	}
	if size := spec.GetTuning().GetSplitBytes(); size > 0 {
		add("Split size", units.Bytes(size).String())
	}
	if size := spec.GetTuning().GetSortBufferBytes(); size > 0 {
		add("Sort buffer", units.Bytes(size).String())
	}
	for _, name := range slices.Sorted(maps.Keys(spec.GetProperties())) {
		add(name, conf.Shown(name, spec.GetProperties()[name]))
	}
	return settings
}
