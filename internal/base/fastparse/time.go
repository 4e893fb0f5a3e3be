package fastparse

import (
	"encoding/binary"
	"time"
)

// Time reads 2006-01-02, perhaps followed by a space or T and 15:04:05. That may have up to
// nine digits after a point, and then Z, +07 or +07:00. The result is that of
// [time.ParseInLocation] in UTC.
func Time(text []byte) (_ time.Time, ok bool) {
	const dateEnd, clockEnd = len(time.DateOnly), len(time.DateTime)
	if len(text) < dateEnd {
		return time.Time{}, false
	}
	days, ok := date(text)
	seconds := days * 24 * 60 * 60
	if len(text) == dateEnd {
		return time.Unix(seconds, 0).UTC(), ok
	}
	if !ok || len(text) < clockEnd || text[dateEnd] != ' ' && text[dateEnd] != 'T' {
		return time.Time{}, false
	}
	hour, minute, second, ok := threePairs(text[dateEnd+1:], ':')
	if !ok || hour > 23 || minute > 59 || second > 59 {
		return time.Time{}, false
	}
	seconds += int64(hour*60*60 + minute*60 + second)
	nanos, end := uint64(0), clockEnd
	if end < len(text) && text[end] == '.' {
		nanos, end = appendDigits(0, text, end+1)
		count := end - clockEnd - 1
		if count == 0 || count > 9 {
			return time.Time{}, false
		}
		nanos *= powersOfTen[9-count]
	}
	if end == len(text) || end == len(text)-1 && text[end] == 'Z' {
		return time.Unix(seconds, int64(nanos)).UTC(), true
	}
	offset, ok := zoneOffset(text[end:])
	zone := time.UTC
	if offset != 0 {
		zone = time.FixedZone("", offset)
	}
	return time.Unix(seconds-int64(offset), int64(nanos)).In(zone), ok
}

// pair returns the number that two digits make.
func pair(text []byte) (n uint, ok bool) {
	tens, units := uint(text[0]-'0'), uint(text[1]-'0')
	return 10*tens + units, tens <= 9 && units <= 9
}

// threePairs reads eight bytes such as 15:04:05.
func threePairs(text []byte, separator byte) (a, b, c uint, ok bool) {
	const separators = 1<<16 | 1<<40
	w := binary.LittleEndian.Uint64(text) ^ ('0'*(eachByte-separators) | uint64(separator)*separators)
	ok = nonDigits(w)|w&(0xff*separators) == 0
	w = w*10 + w>>8
	return uint(w & 0xff), uint(w >> 24 & 0xff), uint(w >> 48 & 0xff), ok
}

// daysBefore has the days before each month of a common year, and then its length.
var daysBefore = [...]uint{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// date returns the days from 1970 to the date with which text starts.
func date(text []byte) (days int64, ok bool) {
	century, hasCentury := pair(text)
	year, month, day, ok := threePairs(text[2:], '-')
	year += 100 * century
	if !ok || !hasCentury || month-1 >= 12 {
		return 0, false
	}
	if day-1 >= daysBefore[month]-daysBefore[month-1] {
		leap := year%4 == 0 && (year%100 != 0 || year%400 == 0)
		if !leap || month != 2 || day != 29 {
			return 0, false
		}
	}
	// The last year whose February has passed, moved by a whole cycle so that it is not negative.
	passed := year + 399 + (month+13)/16
	const daysTo1970 = 365*1970 + 2369/4 - 2369/100 + 2369/400 + 1
	return int64(365*year+passed/4-passed/100+passed/400+daysBefore[month-1]+day) - daysTo1970, true
}

// zoneOffset returns the seconds of +07 or +07:00.
func zoneOffset(text []byte) (offset int, ok bool) {
	minutes, ok := uint(0), len(text) == len("+07")
	if len(text) == len("+07:00") && text[3] == ':' {
		minutes, ok = pair(text[4:])
	}
	if !ok || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	hours, ok := pair(text[1:])
	offset = int(hours*60+minutes) * 60
	if text[0] == '-' {
		offset = -offset
	}
	return offset, ok && hours <= 23 && minutes <= 59
}
