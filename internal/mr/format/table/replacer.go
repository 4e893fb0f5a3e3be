package table

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/heddle/heddle/internal/base/lazy"
)

// A Replacer replaces the scalars that a library would write wrongly, at any depth of a value. It
// copies what leads to them, since the value is the job's. It is compiled from the value's type, so
// that it looks only where such a scalar can be. It serves one goroutine.
type Replacer struct {
	// format is "json", "csv" or "text". It decides which tags and methods count.
	format   string
	isScalar func(reflect.Type) bool
	scalar   replace
	// showsFault, if set, reports whether the text that a type's own method gives needs the replacement.
	showsFault func(text []byte) bool

	root     replace
	compiled map[reflect.Type]*replace
	// badTag is the first fault in the tags of the types so far.
	badTag error
	depth  int
	err    error
}

// A replace returns a changed copy of v, or the zero Value if v needs no change.
// It is nil for a type that never does.
type replace func(v reflect.Value) reflect.Value

func newReplacer(format string, isScalar func(reflect.Type) bool, scalar replace, showsFault func([]byte) bool) *Replacer {
	return &Replacer{format: format, isScalar: isScalar, scalar: scalar, showsFault: showsFault, compiled: map[reflect.Type]*replace{}}
}

var clockWithOffset = lazy.Regexp(`\d\d:\d\d:\d\d(\.\d+)?[-+]\d\d:\d\d([^:]|$)`)

// newTimeReplacer puts a time in UTC if [OffsetHasSeconds].
func newTimeReplacer(t reflect.Type, format string) *Replacer {
	isTime := func(t reflect.Type) bool { return t == timeType }
	r := newReplacer(format, isTime, func(v reflect.Value) reflect.Value {
		at, _ := reflect.TypeAssert[time.Time](v)
		if !OffsetHasSeconds(at) {
			return reflect.Value{}
		}
		return reflect.ValueOf(at.UTC())
	}, func(text []byte) bool { return clockWithOffset().Match(text) })
	if format == "csv" {
		// A row is written field by field, whatever methods it has.
		r.root = r.fields(t, false)
	} else {
		r.root = r.compile(t)
	}
	return r
}

// NewCSVTimeReplacer is for a struct that is to be a row of CSV, so that its times keep their instants.
func NewCSVTimeReplacer(row reflect.Type) *Replacer { return newTimeReplacer(row, "csv") }

// Apply returns v, or else an addressable copy of it with the replacements.
func (r *Replacer) Apply(v reflect.Value) (reflect.Value, error) {
	if r.root == nil {
		return v, nil
	}
	r.err = nil
	if replaced := r.root(v); replaced.IsValid() {
		return variableOf(v.Type(), replaced), r.err
	}
	return v, r.err
}

// variableOf returns a new variable of type t that holds v.
func variableOf(t reflect.Type, v reflect.Value) reflect.Value {
	made := reflect.New(t).Elem()
	made.Set(v)
	return made
}

func (r *Replacer) compile(t reflect.Type) replace {
	if known := r.compiled[t]; known != nil {
		return *known
	}
	// A type that contains itself finds this in its place.
	var whole replace
	r.compiled[t] = new(replace(func(v reflect.Value) reflect.Value { return r.descend(whole, v) }))
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		whole = throughPointer(r.compile(t.Elem()))
	case kind == reflect.Interface:
		whole = r.inInterface
	case t != timeType && r.ownText(t) != nil:
		whole = r.inOwn(t)
	case r.isScalar(t):
		whole = r.scalar
	case kind == reflect.Struct && t != timeType:
		whole = r.fields(t, false)
	case kind == reflect.Slice || kind == reflect.Array:
		whole = inElements(r.compile(t.Elem()))
	case kind == reflect.Map:
		whole = r.inEntries(r.compile(t.Key()), r.compile(t.Elem()))
	}
	r.compiled[t] = &whole
	return whole
}

// descend is on every way by which a value can contain itself.
func (r *Replacer) descend(inner replace, v reflect.Value) reflect.Value {
	const maxDepth = 10_000 // as in encoding/json
	if r.depth == maxDepth {
		r.err = fmt.Errorf("a value of type %s contains itself, or is nested more than %d deep", v.Type(), maxDepth)
	}
	if inner == nil || r.err != nil {
		return reflect.Value{}
	}
	r.depth++
	v = inner(v)
	r.depth--
	return v
}

func (r *Replacer) inInterface(v reflect.Value) reflect.Value {
	if v = v.Elem(); !v.IsValid() {
		return v
	}
	return r.descend(r.compile(v.Type()), v)
}

// A csvMarshaler has the method that the CSV format prefers to MarshalText.
type csvMarshaler interface{ MarshalCSV() ([]byte, error) }

// ownText returns what calls the method by which a variable of type t is written, or nil if there is none.
func (r *Replacer) ownText(t reflect.Type) func(reflect.Value) ([]byte, error) {
	switch {
	case r.format == "json" && implements[json.Marshaler](t):
		return calling(json.Marshaler.MarshalJSON)
	case r.format == "csv" && implements[csvMarshaler](t):
		return calling(csvMarshaler.MarshalCSV)
	case implements[encoding.TextMarshaler](t):
		return calling(encoding.TextMarshaler.MarshalText)
	}
	return nil
}

func calling[I any](method func(I) ([]byte, error)) func(reflect.Value) ([]byte, error) {
	return func(v reflect.Value) ([]byte, error) {
		own, _ := reflect.TypeAssert[I](v.Addr())
		return method(own)
	}
}

// inOwn is for a type that writes itself. One that wraps a time, as null.Time does, has that time's
// fault. One that writes just the day must keep its zone. Only their text tells them apart.
func (r *Replacer) inOwn(t reflect.Type) replace {
	if t.Kind() != reflect.Struct || r.showsFault == nil {
		return nil
	}
	inner, ownText := r.fields(t, true), r.ownText(t)
	if inner == nil {
		return nil
	}
	return func(v reflect.Value) reflect.Value {
		replaced := inner(v)
		if replaced.IsValid() {
			if text, err := ownText(variableOf(t, v)); err != nil || !r.showsFault(text) {
				return reflect.Value{}
			}
		}
		return replaced
	}
}

// fields is for a struct. If a method writes it, its tags mean nothing, and what it refers to may not be written at all.
func (r *Replacer) fields(t reflect.Type, byMethod bool) replace {
	type step struct {
		index int
		inner replace
	}
	var steps []step
	for i := range t.NumField() {
		var inner replace
		switch field := t.Field(i); {
		case byMethod && r.isScalar(pointee(field.Type)):
			inner = r.compile(field.Type)
		case byMethod && field.Type.Kind() == reflect.Struct:
			inner = r.fields(field.Type, true)
		case !byMethod && (field.IsExported() || field.Anonymous) && field.Tag.Get(r.format) != "-":
			if _, _, err := parseTag(field, r.format); err != nil {
				r.badTag = cmp.Or(r.badTag, fmt.Errorf("field %s of %s: %w", field.Name, t, err))
			}
			inner = r.compile(field.Type)
		}
		if inner != nil {
			steps = append(steps, step{i, inner})
		}
	}
	if steps == nil {
		return nil
	}
	return func(v reflect.Value) (made reflect.Value) {
		if !v.CanAddr() {
			v = variableOf(t, v)
		}
		for _, s := range steps {
			if replaced := s.inner(openField(v, s.index)); replaced.IsValid() {
				if !made.IsValid() {
					made = variableOf(t, v)
				}
				openField(made, s.index).Set(replaced)
			}
		}
		return made
	}
}

// openField returns a field of a variable so that it can be copied and set, even if it is not exported.
func openField(v reflect.Value, i int) reflect.Value {
	field := v.Field(i)
	if field.CanSet() {
		return field
	}
	return placeIn(field.Addr()).value(field.Type())
}

func throughPointer(inner replace) replace {
	if inner == nil {
		return nil
	}
	return func(v reflect.Value) reflect.Value {
		if !v.IsNil() {
			if replaced := inner(v.Elem()); replaced.IsValid() {
				return variableOf(v.Type().Elem(), replaced).Addr().Convert(v.Type())
			}
		}
		return reflect.Value{}
	}
}

func inElements(inner replace) replace {
	if inner == nil {
		return nil
	}
	return func(v reflect.Value) (made reflect.Value) {
		for i := range v.Len() {
			replaced := inner(v.Index(i))
			switch {
			case !replaced.IsValid():
				continue
			case made.IsValid():
			case v.Kind() == reflect.Array:
				made = variableOf(v.Type(), v)
			default:
				made = reflect.AppendSlice(reflect.Zero(v.Type()), v)
			}
			made.Index(i).Set(replaced)
		}
		return made
	}
}

func (r *Replacer) inEntries(ofKey, ofValue replace) replace {
	if ofKey == nil && ofValue == nil {
		return nil
	}
	return func(v reflect.Value) (made reflect.Value) {
		if object, ok := reflect.TypeAssert[map[string]any](v); ok && r.cannotChange(object) {
			return made
		}
		// Two variables take each entry in turn, which saves two allocations for each.
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		for entries := v.MapRange(); entries.Next(); {
			key.SetIterKey(entries)
			value.SetIterValue(entries)
			newKey, keyChanged := ofKey.orSame(key)
			newValue, valueChanged := ofValue.orSame(value)
			if !keyChanged && !valueChanged {
				continue
			}
			if !made.IsValid() {
				made = reflect.MakeMapWithSize(v.Type(), v.Len())
				for k, e := range v.Seq2() {
					made.SetMapIndex(k, e)
				}
			}
			made.SetMapIndex(key, reflect.Value{})
			made.SetMapIndex(newKey, newValue)
		}
		if made.IsValid() && made.Len() < v.Len() {
			r.err = errors.New("two keys of a map are the same instant in different zones")
		}
		return made
	}
}

// cannotChange judges the usual map by its values' types, which is much faster than to walk it by reflection.
func (r *Replacer) cannotChange(object map[string]any) bool {
	for _, value := range object {
		if value != nil && r.compile(reflect.TypeOf(value)) != nil {
			return false
		}
	}
	return true
}

func (f replace) orSame(v reflect.Value) (_ reflect.Value, changed bool) {
	if f != nil {
		if replaced := f(v); replaced.IsValid() {
			return replaced, true
		}
	}
	return v, false
}
