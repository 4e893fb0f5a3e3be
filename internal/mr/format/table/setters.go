package table

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"time"
)

// A setter puts a scalar in a field, or fails if that would change it.
type setter func(field reflect.Value, v *Value) error

// setterOf returns nil if the field is not for values of that type. Numbers are
// judged one by one, since most writers store even small ones in 64 bits.
func setterOf(from *Type, to reflect.Type, tag Tag) setter {
	stated := tag.storedAs(to)
	var set setter
	switch textual := from.Kind == String || from.Kind == Bytes; {
	case tag.has("json") && textual && to.Kind() != reflect.String && !isBytes(to):
		return func(field reflect.Value, v *Value) error {
			return json.Unmarshal([]byte(v.Text), field.Addr().Interface())
		}
	case to == timeType:
		return timeSetter(from)
	case to == durationType && from.Kind == Time:
		return statedSetter(from, &Type{Kind: Time, Unit: time.Nanosecond}, to)
	case holdsRaw(to, stated):
		return statedSetter(from, stated, to)
	case isInteger(to) && (from.Kind == Int || from.Kind == Uint || !implements[encoding.TextUnmarshaler](to)):
		// To a type that reads itself, such as one of cents, 3.00 need not be 3.
		set = integerSetter(from, to)
	case isFloat(to):
		set = floatSetter(from, to)
	case to.Kind() == reflect.Bool && from.Kind == Bool:
		set = func(field reflect.Value, v *Value) error {
			field.SetBool(v.Int != 0)
			return nil
		}
	case to.Kind() == reflect.String && textual:
		set = func(field reflect.Value, v *Value) error {
			field.SetString(v.Text)
			return nil
		}
	case isBytes(to) && (from.Kind == Bytes || from.Kind == UUID || textual && !implements[encoding.TextUnmarshaler](to)):
		set = func(field reflect.Value, v *Value) error { return setBytes(field, []byte(v.Text)) }
	}
	if set != nil {
		return set
	}
	return textSetter(from, to)
}

// holdsRaw reports whether a field of type t holds the raw number of the type that its
// tag states, such as the cents of a decimal or the days of a date.
func holdsRaw(t reflect.Type, stated *Type) bool {
	if stated == nil {
		return false
	}
	if stated.Kind == Decimal {
		return isInteger(t) || isBytes(t)
	}
	return isInteger(t) && t != durationType && (stated.Kind == Date || stated.Kind == Time || stated.Kind == Timestamp)
}

func textSetter(from *Type, to reflect.Type) setter {
	switch {
	case implements[encoding.TextUnmarshaler](to):
		return func(field reflect.Value, v *Value) error {
			own, _ := reflect.TypeAssert[encoding.TextUnmarshaler](field.Addr())
			return own.UnmarshalText(from.appendText(nil, v))
		}
	case to.Kind() == reflect.String:
		var text []byte
		return func(field reflect.Value, v *Value) error {
			text = from.appendText(text[:0], v)
			field.SetString(string(text))
			return nil
		}
	}
	return nil
}

func errLoss(from *Type, v *Value, to fmt.Stringer) error {
	return fmt.Errorf("%.80s does not fit %s", from.appendText(nil, v), to)
}

func setBytes(field reflect.Value, b []byte) error {
	if field.Kind() == reflect.Slice {
		field.SetBytes(b)
		return nil
	}
	if len(b) != field.Len() {
		return fmt.Errorf("%d bytes do not fit %s", len(b), field.Type())
	}
	copy(field.Bytes(), b)
	return nil
}

func setTime(field reflect.Value, t time.Time) {
	target, _ := reflect.TypeAssert[*time.Time](field.Addr())
	*target = t
}

func timeSetter(from *Type) setter {
	switch from.Kind {
	case Date, Timestamp:
		return func(field reflect.Value, v *Value) error {
			setTime(field, from.time(v))
			return nil
		}
	case String:
		return func(field reflect.Value, v *Value) error {
			t, err := parseTime(v.Text, nil)
			setTime(field, t)
			return err
		}
	}
	return nil
}

// setInteger reports whether n fits. If unsigned, n is the bits of a uint64.
func setInteger(field reflect.Value, n int64, unsigned bool) bool {
	if field.CanInt() {
		field.SetInt(n)
		return field.Int() == n && (n >= 0 || !unsigned)
	}
	field.SetUint(uint64(n))
	return field.Uint() == uint64(n) && (n >= 0 || unsigned)
}

func integerSetter(from *Type, to reflect.Type) setter {
	switch {
	case from.UnknownUnit && to == durationType:
	case from.Kind == Int || from.Kind == Uint || from.Kind == Decimal && from.Scale == 0:
		return func(field reflect.Value, v *Value) error {
			if v.Big == nil && setInteger(field, v.Int, from.Kind == Uint) ||
				v.Big != nil && v.Big.IsUint64() && setInteger(field, int64(v.Big.Uint64()), true) {
				return nil
			}
			return errLoss(from, v, to)
		}
	case from.Kind == Float:
		return func(field reflect.Value, v *Value) error {
			if v.Float == math.Trunc(v.Float) && math.Abs(v.Float) < 1<<63 && setInteger(field, int64(v.Float), false) {
				return nil
			}
			return errLoss(from, v, to)
		}
	}
	return nil
}

func floatSetter(from *Type, to reflect.Type) setter {
	if from.Kind != Float && from.Kind != Int && from.Kind != Uint {
		return nil
	}
	return func(field reflect.Value, v *Value) error {
		var exact bool
		switch from.Kind {
		case Float:
			field.SetFloat(v.Float)
			exact = field.Float() == v.Float || math.IsNaN(v.Float)
		case Int:
			field.SetFloat(float64(v.Int))
			exact = field.Float() < 1<<63 && int64(field.Float()) == v.Int
		default:
			field.SetFloat(float64(uint64(v.Int)))
			exact = field.Float() < 1<<64 && uint64(field.Float()) == uint64(v.Int)
		}
		if !exact {
			return errLoss(from, v, to)
		}
		return nil
	}
}

// statedSetter is for a field that holds the raw number of the stated type.
func statedSetter(from, stated *Type, to reflect.Type) setter {
	convert := converter(from, stated)
	if convert == nil {
		return nil
	}
	return func(field reflect.Value, v *Value) error {
		n, exact := convert(v)
		switch {
		case !exact:
			return errLoss(from, v, stated)
		case field.Kind() == reflect.Slice:
			field.SetBytes(n.AppendDecimalBytes(nil, stated.DecimalSize()))
		case field.Kind() == reflect.Array && field.Len() >= stated.DecimalSize():
			n.AppendDecimalBytes(field.Bytes()[:0], field.Len())
		case field.Kind() == reflect.Array || n.Big != nil || !setInteger(field, n.Int, false):
			return errLoss(from, v, to)
		}
		return nil
	}
}

// converter changes a value's scale or unit, and reports whether that was exact.
func converter(from, to *Type) func(*Value) (Value, bool) {
	switch {
	case to.Kind == Decimal && from.Kind == Decimal && from.Scale == to.Scale:
		return func(v *Value) (Value, bool) { return *v, to.holdsDecimal(v) }
	case to.Kind == Decimal && (from.Kind == Decimal || from.Kind == Int || from.Kind == Uint):
		return func(v *Value) (Value, bool) {
			return parseDecimal(string(from.appendText(nil, v)), to.Precision, to.Scale)
		}
	case to.Kind == Time && from.Kind == Time:
		return func(v *Value) (Value, bool) {
			d := time.Duration(v.Int) * from.Unit
			return Value{Int: int64(d / to.Unit)}, int64(d/from.Unit) == v.Int && d%to.Unit == 0
		}
	case (to.Kind == Date || to.Kind == Timestamp) && (from.Kind == Date || from.Kind == Timestamp):
		return func(v *Value) (Value, bool) { return to.exactTime(from.time(v)) }
	}
	return nil
}
