package fastparse

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

// views returns text with no capacity to spare, and followed by digits that must be ignored.
func views(text string) [][]byte {
	return [][]byte{[]byte(text)[:len(text):len(text)], []byte(text + "123456789")[:len(text)]}
}

func checkNumber(t *testing.T, text string) {
	t.Helper()
	for _, view := range views(text) {
		if got, ok := Int(view); ok {
			if want, err := strconv.ParseInt(text, 10, 64); got != want || err != nil {
				t.Fatalf("%q: got the whole integer %d, want %d, %v", text, got, want, err)
			}
		}
		if got, length := LeadingInt(view); length > 0 {
			if want, err := strconv.ParseInt(text[:length], 10, 64); got != want || err != nil {
				t.Fatalf("%q: got the integer %d, want %d, %v", text, got, want, err)
			}
		}
		d, length := LeadingDecimal(view, '.')
		if length == 0 {
			continue
		}
		if length < len(text) && text[length]-'0' <= 9 {
			t.Fatalf("%q: stopped at the digit at %d", text, length)
		}
		want, err := strconv.ParseFloat(text[:length], 64)
		if got, ok := d.Float64(); err != nil || ok && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%q: got the float64 %v, want %v, %v", text, got, want, err)
		}
		want, _ = strconv.ParseFloat(text[:length], 32)
		if got, ok := d.Float32(); ok && math.Float32bits(got) != math.Float32bits(float32(want)) {
			t.Fatalf("%q: got the float32 %v, want %v", text, got, want)
		}
	}
}

func FuzzNumbersAreReadAsStrconvDoes(f *testing.F) {
	for _, seed := range []string{
		"", "-", "-0", "-0.0", "007", "1.", ".5", "1.5.5", "1e3", "12345678", "1:", "1/", "1\xb1", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "18446744073709551617", "9007199254740993", "9007199254740993.0", "9007199254740993.001", "16777217",
		"4503599627370497.5", "0.000000000000000001", "999999999999999999.9",
	} {
		f.Add(seed)
	}
	f.Fuzz(checkNumber)
}

func TestUsualNumbersAreAccepted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		n := int64(random.Uint64()) >> random.IntN(64)
		text := strconv.FormatInt(n, 10)
		if got, ok := Int([]byte(text)); !ok || got != n {
			t.Fatalf("%s: got %d, %t", text, got, ok)
		}
		if point := 2 + random.IntN(len(text)); point < len(text) {
			text = text[:point] + "." + text[point:]
			d, length := LeadingDecimal([]byte(text), '.')
			if _, ok := d.Float64(); !ok || length != len(text) {
				t.Fatalf("%s is declined", text)
			}
		}
		checkNumber(t, text)
	}
}

func checkTime(t *testing.T, text string) (accepted bool) {
	t.Helper()
	var want time.Time
	valid := false
	for _, clock := range []string{"", " 15:04:05", "T15:04:05", " 15:04:05Z07", "T15:04:05Z07", " 15:04:05Z07:00", "T15:04:05Z07:00"} {
		if at, err := time.ParseInLocation(time.DateOnly+clock, text, time.UTC); err == nil {
			want, valid = at, true
		}
	}
	for _, view := range views(text) {
		var got time.Time
		got, accepted = Time(view)
		if accepted && (!valid || !got.Equal(want) || got.String() != want.String() || got.Location().String() != want.Location().String()) {
			t.Fatalf("%q: got %v, want %v, %t", text, got, want, valid)
		}
	}
	return accepted
}

func FuzzTimesAreReadAsPackageTimeDoes(f *testing.F) {
	for _, seed := range []string{
		"0000-01-01", "2000-02-29", "1900-02-29", "2026-02-29", "2024-02-30", "2026-04-31", "2026-13-01", "2026-00-01", "2026-01-00",
		"2026-01-31 24:00:00", "2026-01-31T23:60:00", "2026-01-31T23:59:60", "2026-01-31T15:04:05.", "2026-01-31T15:04:05.1234567891Z",
		"2026-01-31 15:04:05-00", "2026-01-31 15:04:05.5+25:00", "2026-01-31 15:04:05+05:61", "2026,01-31", "2026-01-31T15;04:05",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkTime(t, text) })
}

func TestUsualTimesAreAccepted(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	layouts := []string{time.DateOnly, time.DateTime, time.RFC3339, time.RFC3339Nano, "2006-01-02 15:04:05.000-07"}
	for i := range 10000 {
		zone := time.FixedZone("", (random.IntN(9)-4)*90*60)
		at := time.Date(random.IntN(9999), time.January, 1+random.IntN(366), 0, 0, random.IntN(86400), random.IntN(1e9), zone)
		if text := at.Format(layouts[i%len(layouts)]); !checkTime(t, text) {
			t.Fatalf("%s is declined", text)
		}
	}
}
