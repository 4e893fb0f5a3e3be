package checkup

import (
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestClocksAndCertificatesAreJudged(t *testing.T) {
	const (
		ok, warning, failure = heddlev1.Severity_SEVERITY_OK, heddlev1.Severity_SEVERITY_WARNING, heddlev1.Severity_SEVERITY_FAILURE
		day                  = 24 * time.Hour
	)
	now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	// The answer takes ten seconds.
	clock := func(read time.Duration) *heddlev1.Finding {
		return Clock("node", Skew(now, now.Add(read), now.Add(10*time.Second)))
	}
	for i, c := range []struct {
		finding  *heddlev1.Finding
		severity heddlev1.Severity
		says     string
	}{
		{clock(9 * time.Second), ok, ""},
		{clock(-time.Second), ok, ""},
		{clock(15 * time.Second), warning, "5s ahead of"},
		{clock(-time.Hour), failure, "1h0m0s behind"},
		{Expiry("node", now.Add(15*day), now), ok, ""},
		{Expiry("node", now.Add(day), now), warning, "expires at 2030-01-03T03:04:05Z"},
		{Expiry("node", now.Add(-day), now), failure, "expired at 2030-01-01T03:04:05Z"},
	} {
		if f := c.finding; f.GetSeverity() != c.severity ||
			!strings.Contains(f.GetProblem(), c.says) || (f.GetFix() == "") != (c.severity == ok) {
			t.Errorf("case %d: %v", i, f)
		}
	}
}
