package table

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
)

// SourceOf returns the source whose Next is whatever row holds at the time. row is
// addressable, and stored has a field for each of its [Columns].
func SourceOf(row reflect.Value, stored *Type, key string) Source {
	s := newGoSource(stored, row.Type(), key, "", func() reflect.Value { return row })
	s.fixed, s.isRow = row, true
	return s
}

// A Releaser is a [Source] that refers to memory of its last row.
type Releaser interface {
	// Release drops those references. It is called between rows.
	Release()
}

// A goSource is the Source of a Go value.
type goSource struct {
	stored    *Type
	goType    reflect.Type // without pointers
	key, path string
	fetch     func() reflect.Value
	get       getter
	// fixed is what fetch returns, for the row and for its fields, which stay where they are.
	fixed reflect.Value
	isRow bool

	current reflect.Value
	value   Value
	// index is that of a slice's element, or of a map's entry in entries.
	index   int
	entries [][2]reflect.Value
	// opened has the sources below this one, and copied is where one in a map keeps its key or value.
	opened []*goSource
	copied reflect.Value
}

func newGoSource(stored *Type, t reflect.Type, key, path string, fetch func() reflect.Value) *goSource {
	s := &goSource{stored: stored, goType: pointee(t), key: key, path: path, fetch: fetch}
	if stored.isScalar() {
		s.get = getterOf(stored, s.goType)
		if s.get == nil {
			s.get = func(reflect.Value, *Value) error { return fmt.Errorf("%s needs a MarshalText method to be written", t) }
		}
	}
	return s
}

func (s *goSource) open(stored *Type, t reflect.Type, path string, fetch func() reflect.Value) *goSource {
	inner := newGoSource(stored, t, s.key, path, fetch)
	s.opened = append(s.opened, inner)
	return inner
}

// Release implements [Releaser]. It also sets the row to zero.
func (s *goSource) Release() {
	s.current, s.value, s.entries = reflect.Value{}, Value{}, nil
	if s.isRow {
		s.fixed.SetZero()
	} else if s.copied.IsValid() {
		s.copied.SetZero()
	}
	for _, inner := range s.opened {
		inner.Release()
	}
}

func (s *goSource) Type() *Type { return s.stored }

func (s *goSource) Open(i int) Source {
	stored := s.stored.Fields[i]
	switch s.stored.Kind {
	case List:
		return s.open(stored, s.goType.Elem(), s.path+"[]", func() reflect.Value { return s.current.Index(s.index) })
	case Map:
		return &entrySource{s}
	}
	columns, _ := Columns(s.goType, s.key) // The stored type was made from them.
	column := columns[i]
	source := s.open(stored, column.Type, join(s.path, column.Name), func() reflect.Value {
		if field, err := s.current.FieldByIndexErr(column.index); err == nil {
			return field
		}
		return reflect.New(column.Type).Elem() // It is in an embedded struct that is nil.
	})
	if _, inRow := column.offsetIn(s.goType); inRow && s.isRow {
		source.fixed = s.fixed.FieldByIndex(column.index)
		source.fetch = func() reflect.Value { return source.fixed }
	}
	return source
}

func (s *goSource) Next() (*Value, error) {
	v := s.fetch()
	if s.stored.Nullable && isZero(v) {
		return nil, nil
	}
	for v.Kind() == reflect.Pointer {
		if v.IsNil() && s.stored.Nullable {
			return nil, nil
		} else if v.IsNil() {
			return nil, inColumn(s.path, errors.New("it cannot be null"))
		}
		v = v.Elem()
	}
	if s.get != nil {
		return &s.value, inColumn(s.path, s.get(v, &s.value))
	}
	s.current, s.index = v, -1
	if s.stored.Kind == Map {
		// In order, so that a task that runs again writes the same bytes.
		s.entries = s.entries[:0]
		for key, value := range v.Seq2() {
			s.entries = append(s.entries, [2]reflect.Value{key, value})
		}
		slices.SortFunc(s.entries, func(a, b [2]reflect.Value) int { return compareKeys(a[0], b[0]) })
	}
	return &s.value, nil
}

func (s *goSource) More() (bool, error) {
	s.index++
	return s.index < s.current.Len(), nil
}

func isZero(v reflect.Value) bool {
	if v.Type() == timeType {
		at, _ := reflect.TypeAssert[time.Time](v)
		return at.IsZero()
	}
	return v.IsZero()
}

func compareKeys(a, b reflect.Value) int {
	switch {
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	}
	return cmp.Compare(fmt.Sprint(reflect.Indirect(a)), fmt.Sprint(reflect.Indirect(b)))
}

// An entrySource is the Source of a map's entries.
type entrySource struct{ of *goSource }

func (e *entrySource) Type() *Type           { return e.of.stored.Fields[0] }
func (e *entrySource) Next() (*Value, error) { return &e.of.value, nil }
func (e *entrySource) More() (bool, error)   { return false, nil }

func (e *entrySource) Open(i int) Source {
	s := e.of
	t, path := s.goType.Elem(), s.path+"[]"
	if i == 0 {
		t, path = s.goType.Key(), s.path+"[key]"
	}
	addressable := reflect.New(t).Elem()
	source := s.open(e.Type().Fields[i], t, path, func() reflect.Value {
		addressable.Set(s.entries[s.index][i])
		return addressable
	})
	source.copied = addressable
	return source
}

// A getter takes a scalar from a field, or fails if the stored type cannot hold it.
type getter func(field reflect.Value, v *Value) error

// getterOf returns nil if such a field cannot be stored as that type.
func getterOf(to *Type, from reflect.Type) getter {
	switch raw := to.Kind == String || to.Kind == Bytes || to.Kind == UUID; {
	case slices.Contains(to.Options, "json") && from.Kind() != reflect.String && !isBytes(from):
		return textGetter(to, keepingInstants(from, "json", func(field reflect.Value) (string, error) {
			text, err := json.Marshal(field.Addr().Interface())
			return string(text), err
		}))
	case from == timeType && (to.Kind == Date || to.Kind == Timestamp):
		return timeGetter(to)
	case from == durationType && to.Kind == Time:
		return func(field reflect.Value, v *Value) error {
			v.Int = field.Int() / int64(to.Unit)
			return checkClock(field, field.Int(), time.Nanosecond)
		}
	case isInteger(from) && (to.Kind == Int || to.Kind == Uint || holdsRaw(from, to)):
		return integerGetter(to)
	case isFloat(from) && to.Kind == Float:
		return func(field reflect.Value, v *Value) error {
			v.Float = field.Float()
			return nil
		}
	case from.Kind() == reflect.Bool && to.Kind == Bool:
		return func(field reflect.Value, v *Value) error {
			v.Int = 0
			if field.Bool() {
				v.Int = 1
			}
			return nil
		}
	case isBytes(from) && (raw || to.Kind == Decimal):
		return bytesGetter(to)
	case from.Kind() == reflect.String && to.Kind == String:
		return func(field reflect.Value, v *Value) error {
			v.Text = field.String()
			if utf8.ValidString(v.Text) {
				return nil
			}
			return checkString(to, v.Text)
		}
	case from.Kind() == reflect.String && to.isParsed():
		return textGetter(to, func(field reflect.Value) (string, error) { return field.String(), nil })
	case implements[encoding.TextMarshaler](from) && to.isParsed():
		return textGetter(to, keepingInstants(from, "text", marshalText))
	}
	return nil
}

// keepingInstants gives spell a field whose times RFC 3339 can spell.
func keepingInstants(t reflect.Type, format string, spell func(reflect.Value) (string, error)) func(reflect.Value) (string, error) {
	times := newTimeReplacer(t, format)
	return func(field reflect.Value) (string, error) {
		field, err := times.Apply(field)
		if err != nil {
			return "", err
		}
		return spell(field)
	}
}

func marshalText(field reflect.Value) (string, error) {
	// Its own text for 12.34 is 617/50.
	if n, ok := reflect.TypeAssert[*big.Rat](field.Addr()); ok {
		if digits, exact := n.FloatPrec(); exact {
			return n.FloatString(digits), nil
		}
	}
	own, _ := reflect.TypeAssert[encoding.TextMarshaler](field.Addr())
	text, err := own.MarshalText()
	return string(text), err
}

func checkString(to *Type, text string) error {
	if to.Kind == String && !utf8.ValidString(text) {
		return fmt.Errorf("%.80q is not UTF-8, so other programs could not read it as a string: use []byte, or the tag bytes", text)
	}
	return nil
}

func textGetter(to *Type, spell func(reflect.Value) (string, error)) getter {
	return func(field reflect.Value, v *Value) error {
		text, err := spell(field)
		if err != nil {
			return err
		}
		*v, err = to.parse(text)
		return cmp.Or(err, checkString(to, text))
	}
}

func bytesGetter(to *Type) getter {
	return func(field reflect.Value, v *Value) error {
		if to.Kind == Decimal {
			v.SetDecimalBytes(field.Bytes())
			if !to.holdsDecimal(v) {
				return errLoss(to, v, to)
			}
			return nil
		}
		v.Text = string(field.Bytes())
		if to.Kind == UUID && len(v.Text) != uuidBytes {
			return fmt.Errorf("%d bytes are not a UUID", len(v.Text))
		}
		return checkString(to, v.Text)
	}
}

func timeGetter(to *Type) getter {
	return func(field reflect.Value, v *Value) error {
		at, _ := reflect.TypeAssert[time.Time](field)
		var inRange bool
		v.Int, inRange = to.FromTime(at)
		if inRange {
			return nil
		}
		return fmt.Errorf("%s does not fit %s; a time before 1678 or after 2261 needs the tag timestamp(microsecond)",
			at.Format(time.DateOnly), to)
	}
}

func checkClock(field reflect.Value, n int64, unit time.Duration) error {
	if n < 0 || n > int64(24*time.Hour/unit) {
		return fmt.Errorf("%v is not a time of day", field)
	}
	return nil
}

// integerRange returns the least and greatest numbers of 64 bits that a type stores.
func (t *Type) integerRange() (least int64, most uint64) {
	bits := cmp.Or(t.Bits, 64)
	switch {
	case t.Kind == Uint:
		return 0, math.MaxUint64 >> (64 - bits)
	case t.Kind == Date:
		return math.MinInt32, math.MaxInt32
	case t.Kind == Decimal && t.Precision <= maxInt64Digits:
		return 1 - powersOfTen[t.Precision], uint64(powersOfTen[t.Precision] - 1)
	}
	return math.MinInt64 >> (64 - bits), math.MaxInt64 >> (64 - bits)
}

func integerGetter(to *Type) getter {
	least, most := to.integerRange()
	return func(field reflect.Value, v *Value) error {
		var fits bool
		if field.CanInt() {
			v.Int = field.Int()
			fits = v.Int >= least && (v.Int < 0 || uint64(v.Int) <= most)
		} else {
			v.Int, fits = int64(field.Uint()), field.Uint() <= most
		}
		if !fits {
			return fmt.Errorf("%s does not fit %s", fmt.Sprint(field), to)
		}
		if to.Kind == Time {
			return checkClock(field, v.Int, to.Unit)
		}
		return nil
	}
}
