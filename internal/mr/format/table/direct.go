package table

import (
	"math"
	"reflect"
	"slices"
	"time"
)

// A Direct points at a row's field of a common type that is never null, so that a
// writer can take its values without calls. At most one of the pointers is set.
//
// A value that does not meet its condition must be taken from the field's [Source].
type Direct struct {
	// Text must be UTF-8.
	Text *string
	// Wide and Narrow must be from Least to Most. Those of a Float have its bits.
	Wide        *int64
	Narrow      *int32
	Least, Most int64
	// Time must be in range for [Type.FromTime].
	Time *time.Time
}

// DirectOf returns the zero Direct unless source is a suitable field of a row from [SourceOf].
func DirectOf(source Source) Direct {
	s, ok := source.(*goSource)
	if !ok || !s.fixed.IsValid() || s.stored.Nullable || slices.Contains(s.stored.Options, "json") {
		return Direct{}
	}
	// Each conversion of the address is to a type of the field's size, with its pointers.
	to, from, address := s.stored, s.fixed.Type(), s.fixed.Addr().UnsafePointer()
	d := Direct{Least: math.MinInt64, Most: math.MaxInt64}
	switch {
	case from.Kind() == reflect.String && to.Kind == String:
		return Direct{Text: (*string)(address)}
	case from == timeType && (to.Kind == Date || to.Kind == Timestamp):
		return Direct{Time: (*time.Time)(address)}
	case isFloat(from) && to.Kind == Float && to.Bits == from.Bits():
	case !isInteger(from) || to.Kind == Time || to.Precision > maxInt64Digits:
		return Direct{}
	case to.Kind == Int || to.Kind == Uint || holdsRaw(from, to):
		least, most := to.integerRange()
		d.Least, d.Most = least, int64(min(most, math.MaxInt64))
		if isUnsigned(from) {
			d.Least = 0
		}
	default:
		return Direct{}
	}
	switch from.Size() {
	case 8:
		d.Wide = (*int64)(address)
	case 4:
		d.Narrow = (*int32)(address)
	}
	return d
}
