package submit

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/pflag"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
)

// A Result gathers what became of a command's job, and prints it for --json.
// The zero value is ready to use.
type Result struct {
	// Wanted says that --json was given.
	Wanted bool
	// Output is the folder that the job writes, if any.
	Output string
	// DryRun says that the job was only to be checked.
	DryRun bool

	id string
	// last is the job's last known status.
	last *heddlev1.Application
}

// resultView is the printed form. Every key is always there.
type resultView struct {
	ID       string                      `json:"id"`
	State    string                      `json:"state"`
	Output   string                      `json:"output"`
	Counters map[string]map[string]int64 `json:"counters"`
	Error    string                      `json:"error"`
}

// AddFlag defines --json.
func (r *Result) AddFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&r.Wanted, "json", false, "print the job's id, state, output and counters as JSON, and nothing else, on stdout")
}

// Wait is [Handle.Wait] for a job that another command submitted.
func (r *Result) Wait(ctx context.Context, h *Handle) (err error) {
	r.id = h.id
	r.last, err = h.Wait(ctx)
	if r.Wanted && api.Ended(r.last) && r.last.GetFramework() == MapReduce {
		r.Output = h.reportedOutput(ctx, r.last)
	}
	return err
}

// Print takes the error with which the command ends, and returns it after
// printing the result, if that is wanted. A command that succeeds with no job,
// such as a request for help, has no result, unless it is a dry run.
func (r *Result) Print(stdout io.Writer, outcome error) error {
	if !r.Wanted || r.id == "" && outcome == nil && !r.DryRun {
		return outcome
	}
	view := resultView{ID: r.id, State: r.state(outcome), Output: r.Output, Counters: display.Counters(r.last.GetSummary())}
	if outcome != nil {
		view.Error = outcome.Error()
	}
	return cmp.Or(outcome, cli.JSON(stdout, view))
}

func (r *Result) state(outcome error) string {
	switch {
	case api.Ended(r.last):
		return cli.Enum(r.last.GetState())
	case outcome == nil && r.DryRun:
		return "checked"
	case outcome == nil:
		return "submitted"
	case r.id != "" || errors.Is(outcome, errMaybeSubmitted) || cli.ExitCode(outcome) == cli.ExitUnknown:
		return "unknown"
	default:
		return "refused"
	}
}

// reportedOutput is the output that a job's ApplicationMasters named in their
// reports. The ResourceManager does not know it.
func (h *Handle) reportedOutput(ctx context.Context, app *heddlev1.Application) string {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for attempt := app.GetAttempt(); attempt > 0; attempt-- {
		report, _ := h.client.Report(ctx, h.id, attempt) // One that died early has none.
		for _, setting := range report.GetSettings() {
			if setting.GetName() == "Output" {
				return setting.GetValue()
			}
		}
	}
	return ""
}
