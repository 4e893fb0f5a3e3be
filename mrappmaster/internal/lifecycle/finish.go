package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/mrappmaster/internal/journal"
)

// How long a store may keep failing.
const (
	storeTimeout = 10 * time.Second
	// finalTimeout is for a job whose work is all done. It has an end because such a
	// job can no longer be killed.
	finalTimeout = 10 * time.Minute
	// timeoutPerFile is added to it for publishing.
	timeoutPerFile = 100 * time.Millisecond

	firstPause = 50 * time.Millisecond
	maxPause   = 5 * time.Second
)

func (m *Master) publish(ctx context.Context, record string) error {
	if err := m.loadWinners(ctx, record); err != nil {
		return m.giveUp(ctx, err)
	}
	for _, output := range m.winners.GetOutputs() {
		err := m.publishOutput(ctx, output)
		if err == nil {
			continue
		}
		refused := errors.Is(err, commit.ErrForeign) || errors.Is(err, commit.ErrLost)
		if interrupted(ctx, err) || !refused && m.TableWriter == "" {
			return m.giveUp(ctx, err)
		}
		// Every master would find the same, but one that was slow may find it
		// only because its successor has finished.
		if _, fenced := m.ResourceManager.Decide(ctx,
			&heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT, Record: record}); fenced != nil {
			return fenced
		}
		if refused {
			return m.discard(ctx, err.Error())
		}
		published, failure := m.end(ctx, output.GetOutput())
		if published {
			continue
		} else if failure != nil {
			return m.giveUp(ctx, errors.Join(err, failure))
		}
		// An earlier master may have finished the change and cleaned up. Publish then finds its files.
		if len(output.GetFiles()) == 0 || m.publishOutput(ctx, output) != nil {
			return m.discard(ctx, err.Error())
		}
	}
	m.Reached(Published)
	return m.finish(ctx, &heddlev1.FinishRequest{Succeeded: true})
}

// end removes what the application has not published, after it has finished or undone a commit that has begun.
func (m *Master) end(ctx context.Context, name string) (published bool, _ error) {
	limited, cancel := context.WithTimeout(ctx, finalTimeout)
	defer cancel()
	err := m.onOutput(ctx, storeTimeout, name, func(o Output) error {
		whole, err := o.End(limited)
		published = published || whole
		return err
	})
	return published, err
}

func (m *Master) loadWinners(ctx context.Context, record string) error {
	if m.winners == nil {
		err := m.retry(ctx, finalTimeout, clusterStore, func() (err error) {
			m.winners, err = m.Journal.Winners(ctx, record)
			return err
		})
		if err != nil {
			return err
		}
	}
	m.summary = m.winners.GetSummary()
	return nil
}

// publishOutput turns a failure after the output is whole into a notice. Were the job
// to fail then, running it again would append its rows twice.
func (m *Master) publishOutput(ctx context.Context, output *mrpb.OutputFiles) error {
	whole := false
	timeout := finalTimeout + time.Duration(len(output.GetFiles()))*timeoutPerFile
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := m.onOutput(ctx, timeout, output.GetOutput(), func(o Output) error {
		err := o.Publish(limited, task.CommitFiles(output.GetFiles()))
		if err != nil && limited.Err() != nil {
			err = fmt.Errorf("the store has not finished in %v: %w", timeout.Round(time.Second), err)
		}
		whole = whole || errors.Is(err, commit.ErrPublished)
		return err
	})
	if err == nil || !whole || interrupted(ctx, err) {
		return err
	}
	summary := new(heddlev1.Summary)
	proto.Merge(summary, m.summary)
	summary.Notices = append(summary.Notices, clip.Text(err.Error(), 1<<10))
	m.summary = summary
	return nil
}

// giveUp deletes nothing, since a successor may still succeed.
func (m *Master) giveUp(ctx context.Context, err error) error {
	if interrupted(ctx, err) {
		return err
	}
	diagnostics := fmt.Sprintf("all tasks succeeded, but their files could not be published, and are left where they are: %v", err)
	return m.finish(ctx, &heddlev1.FinishRequest{Diagnostics: diagnostics + m.recoveryAdvice()})
}

func (m *Master) recoveryAdvice() (advice string) {
	for _, output := range m.winners.GetOutputs() {
		advice += "\nOnce that is mended, end the commit with: heddle fs recover " + output.GetOutput()
	}
	return advice
}

func (m *Master) discard(ctx context.Context, diagnostics string) error {
	m.remember(m.Output)
	errs := []error{m.retry(ctx, storeTimeout, clusterStore, func() error {
		plan, err := m.Journal.Plan(ctx)
		for _, stage := range plan.GetStages() {
			m.remember(stage.GetOutput())
		}
		return err
	})}
	for _, name := range m.outputs {
		// Nothing was ever written to an output that cannot even be named.
		if _, err := m.Open(name); err == nil {
			_, err = m.end(ctx, name)
			errs = append(errs, err)
		}
	}
	if err := errors.Join(errs...); interrupted(ctx, err) {
		return err
	} else if err != nil {
		diagnostics += fmt.Sprintf("\nTemporary files may be left: %v%s", err, m.recoveryAdvice())
	}
	m.Reached(Discarded)
	return m.finish(ctx, &heddlev1.FinishRequest{Diagnostics: diagnostics})
}

func (m *Master) finish(ctx context.Context, outcome *heddlev1.FinishRequest) error {
	outcome.Summary, outcome.Diagnostics = m.summary, clip.Text(outcome.GetDiagnostics(), maxDiagnostics)
	// The end of the application ends this attempt, often before the answer comes.
	if err := m.ResourceManager.Finish(ctx, outcome); !errors.Is(err, api.ErrReplaced) && !errors.Is(context.Cause(ctx), api.ErrReplaced) {
		return err
	}
	return nil
}

func (m *Master) onOutput(ctx context.Context, timeout time.Duration, name string, action func(Output) error) error {
	output, err := m.Open(name)
	if err != nil {
		return err
	}
	return m.retry(ctx, timeout, "the store of "+name, func() error { return action(output) })
}

// retry repeats an action on a store, and meanwhile tells the user why it waits.
func (m *Master) retry(ctx context.Context, timeout time.Duration, store string, action func() error) error {
	deadline := m.Now().Add(timeout)
	for pauses, waited := retry.Doubling(firstPause, maxPause), false; ; waited = true {
		err := action()
		if err == nil && waited {
			m.reportWaiting("")
		}
		if err == nil || !m.Now().Before(deadline) || permanent(err) || interrupted(ctx, err) {
			return err
		}
		m.reportWaiting(fmt.Sprintf("%s, which fails: %v", store, err))
		if err := m.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}

func (m *Master) reportWaiting(reason string) {
	summary := &heddlev1.Summary{Waiting: clip.Text(reason, 1<<10)}
	proto.Merge(summary, m.summary)
	m.ResourceManager.Report(summary)
}

func permanent(err error) bool {
	return slices.ContainsFunc([]error{
		commit.ErrExists, commit.ErrNotReplaceable, commit.ErrForeign, commit.ErrLost, commit.ErrInFlight, journal.ErrDamaged,
		storage.ErrCredentialsExpired, errors.ErrUnsupported, fs.ErrPermission, syscall.ENOTDIR, syscall.EROFS, syscall.ENAMETOOLONG,
	}, func(kind error) bool { return errors.Is(err, kind) })
}
