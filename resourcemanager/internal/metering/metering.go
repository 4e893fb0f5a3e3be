// Package metering does the arithmetic of usage accounts. It does no I/O and reads no clock.
//
// An account is a list of readings. Each has the total so far and what was held
// from then on, so the total at any time follows from the last reading before it,
// and the usage of a period is the difference of two totals:
//
//	at 10 s  total  0  holds 2 CPUs
//	at 13 s  total  6  holds 5 CPUs
//	at 20 s  total 41  holds nothing
//
// From 12 s to 15 s that is (6 + 2*5) - (0 + 2*2) = 12 CPU-seconds.
//
// To bound the list, only the last reading of each interval is kept, and intervals
// grow with age from a second to a month. A total at the start of an interval stays
// exact, and [RoundDown] finds that start.
package metering

import (
	"slices"
	"sort"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// Day is the longest interval but for the month.
const Day = 24 * time.Hour

// intervals gives the length of those that began no longer ago than age. Older ones are months.
var intervals = []struct{ length, age time.Duration }{
	{time.Second, 2 * time.Minute}, {time.Minute, 2 * time.Hour}, {time.Hour, 8 * Day}, {Day, 100 * Day},
}

// monthsFor is the age past which all time is one interval.
const monthsFor = 3660 * Day

// RoundDown gives the start of the interval that holds t, as it is at now. Both
// are Unix nanoseconds. Days and months are those of UTC.
func RoundDown(t, now int64) int64 {
	for _, interval := range intervals {
		if start := t - t%int64(interval.length); now-start <= int64(interval.age) {
			return start
		}
	}
	year, month, _ := time.Unix(0, t).UTC().Date()
	if start := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).UnixNano(); now-start <= int64(monthsFor) {
		return start
	}
	return 0
}

// TotalAt returns a copy of a reading's total, carried forward to t. A nil reading gives nil.
func TotalAt(reading *statepb.Reading, t int64) *heddlev1.Usage {
	return addElapsed(proto.CloneOf(reading.GetTotal()), reading, t)
}

// addElapsed adds to total, which may be nil, what a reading has held up to t.
func addElapsed(total *heddlev1.Usage, reading *statepb.Reading, t int64) *heddlev1.Usage {
	// Each end is rounded, and not the length, so that the parts of a period add up to the whole.
	millis := float64(t/int64(time.Millisecond) - reading.GetTime()/int64(time.Millisecond))
	held := resource.Of(reading.GetHeld())
	if millis <= 0 || held.IsZero() {
		return total
	}
	total = orNew(total)
	// The conversion keeps a compiler from fusing the product with the sum, which only some replicas' would.
	over := func(amount int64) float64 { return float64(float64(amount) * millis) }
	total.MemoryByteMillis += over(held.Memory)
	total.CpuMicros += over(held.CPU)
	total.GpuMillis += over(held.GPUs)
	return total
}

func orNew[T any](value *T) *T {
	if value == nil {
		return new(T)
	}
	return value
}

// Advance moves a reading on to now, when what is held changes. It changes the reading in place, or
// makes one if that is nil. If a container has ended, exit has what its node measured.
func Advance(reading *statepb.Reading, now int64, change resource.Amount, exit *heddlev1.Exit) *statepb.Reading {
	reading = orNew(reading)
	reading.Total = addElapsed(reading.Total, reading, now)
	reading.Time, reading.Held = now, orNew(reading.Held)
	held := resource.Of(reading.Held).Plus(change)
	reading.Held.MemoryBytes, reading.Held.MilliCpus, reading.Held.Gpus = held.Memory, held.CPU, held.GPUs
	if exit != nil {
		reading.Total = orNew(reading.Total)
		reading.Total.UsedMemoryByteMillis += float64(float64(max(exit.GetMemoryMebibyteMillis(), 0)) * float64(units.MiB))
		reading.Total.UsedCpuMicros += float64(float64(max(exit.GetCpuMillis(), 0)) * 1000)
	}
	return reading
}

// Latest is the last of an account's readings, or nil.
func Latest(readings []*statepb.Reading) *statepb.Reading {
	if len(readings) == 0 {
		return nil
	}
	return readings[len(readings)-1]
}

// Record is [Advance] for an account, none of whose readings is later than now.
func Record(readings []*statepb.Reading, now int64, change resource.Amount, exit *heddlev1.Exit) []*statepb.Reading {
	last := Latest(readings)
	if last != nil && last.Time >= RoundDown(now, now) {
		Advance(last, now, change, exit)
		return readings
	}
	return Thin(append(readings, Advance(proto.CloneOf(last), now, change, exit)), now)
}

// Thin keeps the last reading of each interval.
func Thin(readings []*statepb.Reading, now int64) []*statepb.Reading {
	kept := 0
	for i, reading := range readings {
		if i == len(readings)-1 || reading.Time < RoundDown(readings[i+1].Time, now) {
			readings[kept] = reading
			kept++
		}
	}
	return slices.Delete(readings, kept, len(readings))
}

// Between is an account's usage from since up to until. Each must be the start of
// an interval, or later than every reading.
func Between(readings []*statepb.Reading, since, until int64) *heddlev1.Usage {
	totalAt := func(t int64) *heddlev1.Usage {
		before := sort.Search(len(readings), func(i int) bool { return readings[i].Time >= t })
		return TotalAt(Latest(readings[:before]), t)
	}
	return combine(totalAt(until), totalAt(since), -1)
}

// Plus returns a + b. Either may be nil.
func Plus(a, b *heddlev1.Usage) *heddlev1.Usage { return combine(a, b, 1) }

func combine(a, b *heddlev1.Usage, sign float64) *heddlev1.Usage {
	return &heddlev1.Usage{
		MemoryByteMillis:     a.GetMemoryByteMillis() + sign*b.GetMemoryByteMillis(),
		CpuMicros:            a.GetCpuMicros() + sign*b.GetCpuMicros(),
		GpuMillis:            a.GetGpuMillis() + sign*b.GetGpuMillis(),
		UsedMemoryByteMillis: a.GetUsedMemoryByteMillis() + sign*b.GetUsedMemoryByteMillis(),
		UsedCpuMicros:        a.GetUsedCpuMicros() + sign*b.GetUsedCpuMicros(),
	}
}
