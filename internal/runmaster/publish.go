package runmaster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/big"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
)

const (
	summaryPause = 200 * time.Millisecond
	// A report is stored less often as it grows, and as the run gets old.
	shortestReportPause, longestReportPause = time.Second, time.Minute
	lastReportPatience                      = 5 * time.Second
)

// recall returns the ranks that earlier ApplicationMasters saw succeed, as bits.
func recall(ctx context.Context, own *api.Container) (*big.Int, error) {
	finished := new(big.Int)
	for attempt := uint32(1); attempt < own.Context().GetContainer().GetAttempt(); attempt++ {
		record, err := own.Record(ctx, recordName(attempt))
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return nil, err
		}
		finished.Or(finished, new(big.Int).SetBytes(record))
	}
	return finished, nil
}

func recordName(attempt uint32) string { return fmt.Sprint("finished-", attempt) }

// publish passes on the progress, to watchers and to any successor, until stop
// is called. A failure to store it costs no more than a repeated rank or a stale page.
func publish(ctx context.Context, pool *api.Pool, p *progress) (stop func()) {
	own := pool.Container()
	running, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	repeat := func(pause time.Duration, step func() (pause time.Duration)) {
		loops.Go(func() {
			for {
				select {
				case <-time.After(pause):
					pause = step()
				case <-running.Done():
					return
				}
			}
		})
	}

	var told *heddlev1.Summary
	repeat(0, func() time.Duration {
		if summary := p.summary(); !proto.Equal(summary, told) {
			told = summary
			pool.Report(summary)
		}
		return summaryPause
	})
	var stored []byte
	repeat(summaryPause, func() time.Duration {
		ranks, name := p.finishedRanks(), recordName(own.Context().GetContainer().GetAttempt())
		if !p.plan.Gang && !bytes.Equal(ranks, stored) && own.PutRecord(running, name, ranks) == nil {
			stored = ranks
		}
		return summaryPause
	})
	repeat(shortestReportPause, func() time.Duration {
		began := time.Now()
		_ = own.PutReport(running, p.report())
		return min(shortestReportPause+20*time.Since(began)+time.Since(p.began)/100, longestReportPause)
	})

	return func() {
		cancel()
		loops.Wait()
		pool.Report(p.summary())
		ctx, cancel := context.WithTimeout(ctx, lastReportPatience)
		defer cancel()
		_ = own.PutReport(ctx, p.report())
	}
}
