package yarnmaster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

const (
	// outcomeRecord has the counters for an attempt that finds a decision. Naming it in the
	// decision also tells the front that the ApplicationMaster made that, and did not crash.
	outcomeRecord  = "outcome"
	maxDiagnostics = 8 << 10
	// Together these keep Java's call within its own timeout of a minute.
	decideTimeout = 10 * time.Second
	storeTimeout  = 30 * time.Second
)

// decisionOf is a commit only if Java says that it has succeeded.
func decisionOf(request *yarnpb.FinishApplicationMasterRequest) *heddlev1.Decision {
	final, diagnostics := request.GetFinalApplicationStatus(), strings.TrimSpace(validText(request.GetDiagnostics()))
	if final == yarnpb.FinalApplicationStatus_APP_SUCCEEDED {
		return &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT, Record: outcomeRecord}
	}
	return &heddlev1.Decision{
		Verdict: heddlev1.Verdict_VERDICT_ABORT, Record: outcomeRecord, Killed: final == yarnpb.FinalApplicationStatus_APP_KILLED,
		Diagnostics: clip.Text(cmp.Or(diagnostics,
			"the framework's ApplicationMaster ended with the final status "+strings.TrimPrefix(final.String(), "APP_")), maxDiagnostics),
	}
}

func outcomeOf(decision *heddlev1.Decision, summary *heddlev1.Summary) *heddlev1.FinishRequest {
	succeeded := decision.GetVerdict() == heddlev1.Verdict_VERDICT_COMMIT
	if succeeded {
		summary.Progress = 1
	}
	return &heddlev1.FinishRequest{Succeeded: succeeded, Diagnostics: decision.GetDiagnostics(), Summary: summary}
}

// unregister answers finishApplicationMaster, which Java repeats until it is told that it is unregistered.
func (a *attempt) unregister(ctx context.Context,
	request *yarnpb.FinishApplicationMasterRequest) (_ *yarnpb.FinishApplicationMasterResponse, err error) {
	a.unregistering.Lock()
	defer a.unregistering.Unlock()
	if a.outcome != nil {
		return &yarnpb.FinishApplicationMasterResponse{IsUnregistered: new(true)}, nil
	}
	var summary *heddlev1.Summary
	a.change(func() {
		err = a.allocator.Unregister()
		summary = a.status.summary()
	})
	if err != nil {
		return nil, err
	}
	summary.Endpoint.Url = pageURL(request.GetTrackingUrl())
	if report := a.addHistory(ctx, summary); report != nil {
		a.storeOutcome(ctx, summary, report) // After an abort, the node would refuse them.
	}
	proposal := decisionOf(request)
	if proposal.GetVerdict() == heddlev1.Verdict_VERDICT_ABORT && lacksHistoryAddress(a.dir) {
		proposal.Record = "" // The front then reports FAILED or KILLED, and not FINISHED.
	}

	ctx, cancel := context.WithTimeout(ctx, decideTimeout)
	defer cancel()
	decision, err := a.link.Decide(ctx, proposal)
	if errors.Is(err, api.ErrReplaced) {
		return nil, errAttemptOver
	} else if err != nil {
		slog.Warn("cannot record the final status yet", "error", err)
		return &yarnpb.FinishApplicationMasterResponse{IsUnregistered: new(false)}, nil
	}
	a.outcome = outcomeOf(decision, summary)
	a.change(func() { a.status.final = summary })
	close(a.decided)
	return &yarnpb.FinishApplicationMasterResponse{IsUnregistered: new(true)}, nil
}

// storeOutcome keeps what would go with this container. The job's result does not depend on it.
func (a *attempt) storeOutcome(ctx context.Context, summary *heddlev1.Summary, report *heddlev1.Report) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record, err := proto.Marshal(summary)
	if err == nil {
		err = a.store.PutRecord(ctx, outcomeRecord, checksum.Line.Add(record))
	}
	if err := errors.Join(err, a.store.PutReport(ctx, report)); err != nil {
		slog.Warn("cannot store the job's history", "error", err)
	}
}

// recoverOutcome is the outcome of an earlier attempt that decided, but did not finish.
func (a *attempt) recoverOutcome(ctx context.Context, decision *heddlev1.Decision) *heddlev1.FinishRequest {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	summary := new(heddlev1.Summary)
	record, err := a.store.Record(ctx, outcomeRecord)
	if err == nil {
		record, err = checksum.Line.Verify(record)
	}
	if err == nil {
		err = proto.Unmarshal(record, summary)
	}
	if err != nil {
		summary = &heddlev1.Summary{Notices: []string{"the ApplicationMaster was lost after its work had ended, and any counters with it"}}
	}
	return outcomeOf(decision, summary)
}

// finish waits for a leader for as long as it takes.
func (a *attempt) finish(ctx context.Context, outcome *heddlev1.FinishRequest) error {
	for {
		err := a.link.Finish(ctx, outcome)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx) // The end of the link may come before the answer.
		}
		if !errors.Is(err, api.ErrNoLeader) {
			return err
		}
	}
}
