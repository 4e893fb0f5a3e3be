package reports

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestQueueingIsDiagnosedOnlyWhenItMatters(t *testing.T) {
	zero := time.Unix(1e9, 0)
	for _, c := range []struct {
		waited, whole time.Duration
		want          string
	}{
		{time.Minute, 90 * time.Second, "it spent 1m0s of its 1m30s waiting to start in the queue etl"},
		{time.Minute, time.Hour, ""},
		{5 * time.Second, 6 * time.Second, ""},
	} {
		app := &heddlev1.Application{
			Queue: "etl", Submitted: timestamppb.New(zero), Started: timestamppb.New(zero.Add(c.waited)), Ended: timestamppb.New(zero.Add(c.whole)),
		}
		got := ""
		for _, d := range Diagnoses(app, zero.Add(24*time.Hour)) {
			got += d.GetEvidence()
		}
		if got != c.want {
			t.Errorf("after %v of %v: got %q, want %q", c.waited, c.whole, got, c.want)
		}
	}
}
