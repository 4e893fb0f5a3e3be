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
	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/base/retry"
)

const (
	summaryPause = 200 * time.Millisecond
	// A report is stored less often as it grows, and as the run gets old.
	shortestReportPause, longestReportPause = time.Second, time.Minute
	lastReportTimeout                       = 5 * time.Second
)

type records interface {
	Record(ctx context.Context, name string) ([]byte, error)
}

// readRecords returns the ranks that the ApplicationMasters before an attempt saw
// succeed, as bits, and the names of the records that it could not use.
func readRecords(ctx context.Context, from records, attempt uint32) (finished *big.Int, damaged []string, _ error) {
	finished = new(big.Int)
	for earlier := uint32(1); earlier < attempt; earlier++ {
		record, err := from.Record(ctx, recordName(earlier))
		if errors.Is(err, api.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		// A run's masters are all one binary, so each record has a checksum.
		ranks, err := checksum.Line.Verify(record)
		if err != nil {
			damaged = append(damaged, recordName(earlier))
		}
		finished.Or(finished, new(big.Int).SetBytes(ranks))
	}
	return finished, damaged, nil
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
			for retry.Sleep(running, pause) == nil {
				pause = step()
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
		if !p.plan.Gang && !bytes.Equal(ranks, stored) && own.PutRecord(running, name, checksum.Line.Add(ranks)) == nil {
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
		ctx, cancel := context.WithTimeout(ctx, lastReportTimeout)
		defer cancel()
		_ = own.PutReport(ctx, p.report())
	}
}
