package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// time returns a Date or Timestamp in UTC.
func (t *Type) time(v *Value) time.Time {
	if t.Kind == Date {
		return time.Unix(v.Int*secondsPerDay, 0).UTC()
	}
	perSecond := int64(time.Second / t.Unit)
	return time.Unix(v.Int/perSecond, v.Int%perSecond*int64(t.Unit)+v.Nanos).UTC()
}

// FromTime rounds down to a Date or Timestamp, and reports whether that is in range.
// A Date, and a Local Timestamp, are what the calendar and clock show in at's own zone.
func (t *Type) FromTime(at time.Time) (_ int64, inRange bool) {
	seconds, nanos := at.Unix(), int64(at.Nanosecond())
	if t.Kind == Date || t.Local {
		_, offset := at.Zone()
		seconds += int64(offset)
	}
	var n int64
	// Each unit has its own case, since dividing by a constant is much faster.
	switch {
	case t.Kind == Date:
		n = seconds / secondsPerDay
		if seconds%secondsPerDay < 0 {
			n--
		}
		return n, n >= math.MinInt32 && n <= math.MaxInt32
	case t.Unit == time.Millisecond:
		n = seconds*1e3 + nanos/1e6
	case t.Unit == time.Microsecond:
		n = seconds*1e6 + nanos/1e3
	default:
		n = seconds*1e9 + nanos
	}
	const inAnyRange = math.MaxInt64/1_000_000_000 - 1
	return n, -inAnyRange <= seconds && seconds <= inAnyRange || t.time(&Value{Int: n}).Unix() == seconds
}

// exactTime is FromTime, but reports whether the value is the same instant.
func (t *Type) exactTime(at time.Time) (Value, bool) {
	n, inRange := t.FromTime(at)
	v := Value{Int: n}
	return v, inRange && t.time(&v).Equal(at)
}

// OffsetHasSeconds reports whether a time's zone is not whole minutes from UTC, as many were before 1972.
// RFC 3339 has no place for the seconds, and package time drops them, which moves the instant.
func OffsetHasSeconds(at time.Time) bool {
	_, offset := at.Zone()
	return offset%60 != 0
}

// errTimeRange is for a time that is spelled well but does not exist, such as 2026-02-30.
var errTimeRange = errors.New("out of range")

// parseTime tries the layouts, and then the spellings that mean the same in every
// country. A time with no zone is in UTC.
func parseTime(text string, layouts []string) (time.Time, error) {
	var badPart string
	for _, layout := range layouts {
		at, err := time.ParseInLocation(layout, text, time.UTC)
		if err != nil {
			badPart = cmp.Or(badPart, partOutOfRange(err))
			continue
		}
		// Package time takes a name that it does not know for UTC.
		if zone, _ := at.Zone(); zone != "" && zone != "UTC" && zone != "GMT" && !strings.Contains(layout, "07") {
			return time.Time{}, fmt.Errorf("%.80q names its zone but gives no offset, and names such as CST stand for several", text)
		}
		return at, nil
	}
	at, err := time.ParseInLocation(isoLayout(text), text, time.UTC)
	if err == nil {
		return at, nil
	}
	if badPart = cmp.Or(partOutOfRange(err), badPart); badPart != "" {
		return time.Time{}, fmt.Errorf("%.80q is not a time: its %s is %w", text, badPart, errTimeRange)
	}
	return time.Time{}, fmt.Errorf("%.80q is not a time such as 2006-01-31, 2006-01-31 15:04:05 or 2006-01-31T15:04:05Z", text)
}

// partOutOfRange returns a word such as "day", or else "". Package time tells it only in its message.
func partOutOfRange(err error) string {
	if parsing, ok := errors.AsType[*time.ParseError](err); ok {
		if part, ok := strings.CutSuffix(parsing.Message, " out of range"); ok {
			return strings.TrimPrefix(part, ": ")
		}
	}
	return ""
}

// isoLayout returns the layout that text has, if it is a date with the year first,
// then perhaps a time, and then perhaps a zone.
func isoLayout(text string) string {
	const dateLength = len(time.DateOnly)
	switch {
	case len(text) < dateLength:
		return time.DateOnly
	case text[4] == '/':
		return "2006/01/02" + clockLayout(text[dateLength:])
	}
	return time.DateOnly + clockLayout(text[dateLength:])
}

func clockLayout(text string) string {
	if len(text) < len(" 1:00") || text[0] != ' ' && text[0] != 'T' {
		return ""
	}
	zone := strings.TrimLeft(text[1:], "0123456789:.")
	layout := text[:1] + "15:04"
	if strings.Count(text[:len(text)-len(zone)], ":") > 1 {
		layout += ":05"
	}
	if strings.HasPrefix(zone, " ") {
		layout, zone = layout+" ", zone[1:]
	}
	switch {
	case zone == "" || zone == "UTC":
		return layout + zone
	case len(zone) == len("+07"):
		return layout + "Z07"
	case len(zone) == len("+0700"):
		return layout + "Z0700"
	case len(zone) == len("+07:00:00"):
		return layout + "Z07:00:00"
	}
	return layout + "Z07:00"
}

// CalendarCheck returns what refuses the old dates of a column that Spark wrote in the
// calendar that is Julian before 1582, as it did before version 3 and still does on
// request. It returns nil for any other column. metadata looks up a key of the file's.
func CalendarCheck(t *Type, metadata func(key string) (string, bool)) func(*Value) error {
	key, since := "org.apache.spark.legacyDateTime", "3.0"
	if t.Unit == time.Second {
		key, since = "org.apache.spark.legacyINT96", "3.1"
	}
	version, bySpark := metadata("org.apache.spark.version")
	_, requested := metadata(key)
	legacy := requested || bySpark && strings.Index(version, ".") == 1 && version < since
	if !legacy || t.Kind != Date && (t.Kind != Timestamp || t.Local) {
		return nil
	}
	// These are the limits from which Spark reads both calendars alike.
	earliest := time.Date(1900, time.January, 1, 0, 0, 0, 0, time.UTC)
	if t.Kind == Date {
		earliest = time.Date(1582, time.October, 15, 0, 0, 0, 0, time.UTC)
	}
	return func(v *Value) error {
		if t.time(v).Before(earliest) {
			return inColumn(t.Name, fmt.Errorf("it was written by Spark in the Julian calendar, in which a value this old is not %s: "+
				"have Spark write it with the rebase mode CORRECTED", t.appendText(nil, v)))
		}
		return nil
	}
}
