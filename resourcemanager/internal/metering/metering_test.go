package metering

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func TestEveryPeriodIsExactHoweverTheReadingsWereThinned(t *testing.T) {
	type span struct{ from, to, cpus int64 }
	random := rand.New(rand.NewPCG(1, 2))
	// The lengths run from a millisecond to some days, and their sum to years.
	length := func(most int) int64 { return random.Int64N(int64(time.Millisecond) << random.IntN(most)) }
	var readings []*statepb.Reading
	var spans []span
	now, held := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano(), int64(0)
	for range 4000 {
		cpus := random.Int64N(4000)
		readings = Record(readings, now, resource.Amount{CPU: cpus - held}, nil)
		next := now + 1 + length(31)
		spans, now, held = append(spans, span{now, next, cpus}), next, cpus

		since := RoundDown(now-length(37), now)
		until := max(RoundDown(now-length(37), now), since)
		var want int64
		for _, s := range spans {
			want += s.cpus * max(min(s.to, until)/1e6-max(s.from, since)/1e6, 0)
		}
		if got := Between(readings, since, until).GetCpuMicros(); got != float64(want) {
			t.Fatalf("from %v to %v ago: got %v, want %v", time.Duration(now-since), time.Duration(now-until), got, want)
		}
	}
	if len(readings) > 600 {
		t.Errorf("%d readings are kept", len(readings))
	}
}

func TestOlderTimesAreRoundedFurther(t *testing.T) {
	now := time.Date(2026, time.August, 20, 12, 30, 30, 5e8, time.UTC)
	for age, want := range map[time.Duration]string{
		time.Second: "2026-08-20 12:30:29", time.Hour: "2026-08-20 11:30:00", 7 * Day: "2026-08-13 12:00:00",
		30 * Day: "2026-07-21 00:00:00", 365 * Day: "2025-08-01 00:00:00",
	} {
		if got := time.Unix(0, RoundDown(now.Add(-age).UnixNano(), now.UnixNano())).UTC().Format(time.DateTime); got != want {
			t.Errorf("%v ago is rounded to %s, not %s", age, got, want)
		}
	}
}
