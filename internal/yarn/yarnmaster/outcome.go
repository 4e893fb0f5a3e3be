package yarnmaster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
)

const (
	// outcomeRecord has the counters for an attempt that finds a decision. Naming it in the
	// decision also tells the front that the ApplicationMaster made that, and did not crash.
	outcomeRecord  = "outcome"
	maxDiagnostics = 8 << 10
	storeTimeout   = 30 * time.Second
)

// decisionOf is a commit if Java says that it has succeeded, or has ended in good order, as a session of Tez does.
// Spark and Flink leave the status UNDEFINED only when they are cut short.
func decisionOf(request *yarnpb.FinishApplicationMasterRequest) *heddlev1.Decision {
	final := request.GetFinalApplicationStatus()
	switch final {
	case yarnpb.FinalApplicationStatus_APP_SUCCEEDED:
		return &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT, Record: outcomeRecord}
	case yarnpb.FinalApplicationStatus_APP_ENDED:
		return &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT, Record: yarnterms.Ended}
	default:
		return &heddlev1.Decision{
			Verdict: heddlev1.Verdict_VERDICT_ABORT, Record: outcomeRecord, Killed: final == yarnpb.FinalApplicationStatus_APP_KILLED,
			Diagnostics: cmp.Or(diagnosticsOf(request),
				"the framework's ApplicationMaster ended with the final status "+strings.TrimPrefix(final.String(), "APP_")),
		}
	}
}

func diagnosticsOf(request *yarnpb.FinishApplicationMasterRequest) string {
	return clip.Text(strings.TrimSpace(validText(request.GetDiagnostics())), maxDiagnostics)
}

func outcomeOf(decision *heddlev1.Decision, summary *heddlev1.Summary) *heddlev1.FinishRequest {
	succeeded := decision.GetVerdict() == heddlev1.Verdict_VERDICT_COMMIT
	if succeeded {
		summary.Progress = 1
	}
	if decision.GetRecord() == yarnterms.Ended {
		summary.Notices = append(summary.Notices, "the framework's final status is ENDED, which does not say whether all its work succeeded")
	}
	return &heddlev1.FinishRequest{Succeeded: succeeded, Diagnostics: decision.GetDiagnostics(), Summary: summary}
}

// decide waits for Java to unregister, and records its final status.
func (a *attempt) decide(ctx context.Context) error {
	select {
	case <-a.unregistered:
	case <-ctx.Done():
		return nil
	}
	a.mu.Lock()
	summary := a.status.summary()
	a.mu.Unlock()
	summary.Endpoint.Url = pageURL(a.final.GetTrackingUrl())
	if report := a.addHistory(ctx, summary); report != nil {
		a.storeOutcome(ctx, summary, report) // After an abort, the node would refuse the record.
	}
	proposal := decisionOf(a.final)
	if proposal.GetVerdict() == heddlev1.Verdict_VERDICT_ABORT && lacksHistoryAddress(a.dir) {
		proposal.Record = "" // The front then reports FAILED or KILLED, and not FINISHED.
	}
	if text := diagnosticsOf(a.final); text != "" && proposal.GetRecord() == yarnterms.Ended {
		summary.Notices = append(summary.Notices, text) // Tez counts the session's failed DAGs there.
	}

	var decision *heddlev1.Decision
	err := untilLeader(ctx, func() (err error) {
		decision, err = a.link.Decide(ctx, proposal)
		return err
	})
	if err != nil {
		return fmt.Errorf("record the final status: %w", err)
	}
	a.outcome = outcomeOf(decision, summary)
	a.change(func() { a.status.final = summary })
	close(a.decided)
	return nil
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

func (a *attempt) finish(ctx context.Context, outcome *heddlev1.FinishRequest) error {
	err := untilLeader(ctx, func() error { return a.link.Finish(ctx, outcome) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx) // The end of the link may come before the answer.
	}
	return err
}

// untilLeader repeats a call until a leader answers it or ctx ends. It needs no pause, since each call waits for a leader.
func untilLeader(ctx context.Context, call func() error) error {
	for {
		if err := call(); !errors.Is(err, api.ErrNoLeader) || ctx.Err() != nil {
			return err
		}
	}
}
