package table

import (
	"encoding"
	"math"
	"reflect"
	"time"

	"github.com/heddle/heddle/internal/base/blocks"
)

// A copier sets each field to its row's value, as the column's setter would. It stops at
// a value that may not fit, and returns how many it has set.
type copier func(fields strided, from Vector) int

// copierOf returns nil if a field needs its setter for every value. It picks the type
// that is stored by the field's kind, so that it is laid out as the field is.
func copierOf(from *Type, field reflect.Type, tag Tag) copier {
	to := field
	if to.Kind() == reflect.Pointer {
		to = to.Elem()
	}
	c := copying{indirect: to != field, nullable: takesNull(field, tag)}
	switch {
	case tag.has("json"):
	case to == timeType && (from.Kind == Date || from.Kind == Timestamp):
		return copierAs[time.Time](c, func(fields strided, v Vector) int { return c.times(fields, v, from) })
	case to.Kind() == reflect.String && (from.Kind == String || from.Kind == Bytes):
		return copierAs[string](c, c.texts)
	case to.Kind() == reflect.Float64 && from.Kind == Float:
		return copierAs[float64](c, floatCopying[float64](c).floats)
	case to.Kind() == reflect.Float32 && from.Kind == Float:
		return copierAs[float32](c, floatCopying[float32](c).floats)
	case to.Kind() == reflect.Bool && from.Kind == Bool:
		return intCopier[uint8](c, scaling{0, 1, 1})
	default:
		if s, ok := scalingOf(from, to, tag.storedAs(to)); ok {
			return c.numbers(to, s)
		}
	}
	return nil
}

// A scaling turns the integers from least to most into a field's, by multiplying them.
type scaling struct{ least, most, factor int64 }

// scalingOf reports whether a field takes a column's integers, or a multiple of them.
func scalingOf(from *Type, to reflect.Type, stated *Type) (_ scaling, ok bool) {
	if !isInteger(to) && !isFloat(to) {
		return scaling{}, false
	}
	least, most := exactRange(to)
	factor, whole := int64(1), from.Kind == Int || from.Kind == Uint
	switch raw := holdsRaw(to, stated); {
	case to == durationType && from.Kind == Time:
		factor = int64(from.Unit)
	case raw && stated.Kind == Decimal:
		digits := stated.Scale - from.Scale
		if !whole && from.Kind != Decimal || digits < 0 || digits > maxInt64Digits {
			return scaling{}, false
		}
		factor = powersOfTen[digits]
		leastStated, mostStated := stated.integerRange()
		least, most = max(least, leastStated), min(most, int64(mostStated))
	case raw && (from.Kind != stated.Kind || from.Unit != stated.Unit):
		return scaling{}, false
	case raw && from.Kind == Time:
		least, most = max(least, 0), min(most, int64(24*time.Hour/from.Unit))
	case raw:
	case to == durationType && from.UnknownUnit:
		return scaling{}, false
	case !whole && (from.Kind != Decimal || from.Scale > 0 || isFloat(to) || implements[encoding.TextUnmarshaler](to)):
		return scaling{}, false
	}
	if from.Kind == Uint && least < 0 {
		least = 0
	} else if from.Kind == Uint && to.Size() == 8 && !holdsRaw(to, stated) {
		least = math.MinInt64 // The bits of a uint64 stay as they are.
	}
	return scaling{least / factor, most / factor, factor}, true
}

// exactRange returns the int64s that a number type holds with no gaps.
func exactRange(t reflect.Type) (least, most int64) {
	switch {
	case t.Kind() == reflect.Float32:
		return -1 << 24, 1 << 24
	case t.Kind() == reflect.Float64:
		return -1 << 53, 1 << 53
	case isSigned(t):
		return math.MinInt64 >> (64 - t.Bits()), math.MaxInt64 >> (64 - t.Bits())
	}
	return 0, math.MaxInt64 >> max(0, 63-t.Bits())
}

// A copying says whether a field is a pointer, and whether it takes a null.
type copying struct{ indirect, nullable bool }

// copierAs adapts the copier of a T to a field that may be a pointer to it.
func copierAs[T any](c copying, direct copier) copier {
	if !c.indirect {
		return direct
	}
	var (
		values []T
		shared blocks.Values[T]
	)
	return func(fields strided, from Vector) int {
		if len(values) < fields.n {
			values = make([]T, fields.n)
		}
		n := direct(fieldsAt(values[:fields.n], 0), from)
		for row, i := range from.Indexes[:n] {
			var value *T
			switch {
			case i < 0:
			case int(i) < len(from.Texts) && len(from.Texts[i]) > blocks.MaxShared:
				value = new(values[row])
			default:
				value = shared.New(values[row])
			}
			store(fields.at(row), value)
		}
		return n
	}
}

func (c copying) numbers(to reflect.Type, s scaling) copier {
	switch {
	case to.Kind() == reflect.Float32:
		return intCopier[float32](c, s)
	case to.Kind() == reflect.Float64:
		return intCopier[float64](c, s)
	case to.Size() == 1:
		return intCopier[uint8](c, s)
	case to.Size() == 2:
		return intCopier[uint16](c, s)
	case to.Size() == 4:
		return intCopier[uint32](c, s)
	}
	return intCopier[uint64](c, s)
}

// intCopier stores a signed integer as the unsigned one with its bits.
func intCopier[T uint8 | uint16 | uint32 | uint64 | float32 | float64](c copying, s scaling) copier {
	return copierAs[T](c, func(fields strided, from Vector) int {
		if len(from.Bigs) > 0 {
			return 0
		}
		return copyInts[T](fields, from.Indexes[:fields.n], from.Ints, s, c.nullable)
	})
}

func copyInts[T uint8 | uint16 | uint32 | uint64 | float32 | float64](
	fields strided, indexes []int32, ints []int64, s scaling, nullable bool,
) int {
	span := uint64(s.most - s.least)
	for row, i := range indexes {
		var n int64
		if uint(i) < uint(len(ints)) {
			n = ints[i]
		} else if !nullable {
			return row
		}
		if uint64(n-s.least) > span {
			return row
		}
		store(fields.at(row), T(n*s.factor))
	}
	return len(indexes)
}

type floatCopying[T float32 | float64] copying

func (c floatCopying[T]) floats(fields strided, from Vector) int {
	floats := from.Floats
	for row, i := range from.Indexes[:fields.n] {
		var n float64
		if uint(i) < uint(len(floats)) {
			n = floats[i]
		} else if !c.nullable {
			return row
		}
		if float64(T(n)) != n && !math.IsNaN(n) {
			return row
		}
		store(fields.at(row), T(n))
	}
	return fields.n
}

func (c copying) texts(fields strided, from Vector) int {
	texts := from.Texts
	for row, i := range from.Indexes[:fields.n] {
		var text string
		if uint(i) < uint(len(texts)) {
			text = texts[i]
		} else if !c.nullable {
			return row
		}
		store(fields.at(row), text)
	}
	return fields.n
}

func (c copying) times(fields strided, from Vector, t *Type) int {
	ints, nanos, isDate, unit := from.Ints, from.Nanos, t.Kind == Date, t.Unit
	for row, i := range from.Indexes[:fields.n] {
		var seconds, rest int64
		// Each unit has its own case, since dividing by a constant is much faster.
		switch {
		case uint(i) >= uint(len(ints)):
			if !c.nullable {
				return row
			}
			store(fields.at(row), time.Time{})
			continue
		case isDate:
			seconds = ints[i] * secondsPerDay
		case unit == time.Second && len(nanos) > 0:
			seconds, rest = ints[i], nanos[i]
		case len(nanos) > 0:
			return row
		case unit == time.Microsecond:
			seconds, rest = ints[i]/1e6, ints[i]%1e6*1e3
		case unit == time.Millisecond:
			seconds, rest = ints[i]/1e3, ints[i]%1e3*1e6
		case unit == time.Nanosecond:
			rest = ints[i]
		default:
			return row
		}
		store(fields.at(row), time.Unix(seconds, rest).UTC())
	}
	return fields.n
}
