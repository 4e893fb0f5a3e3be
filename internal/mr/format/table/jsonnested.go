package table

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/heddle/heddle/internal/base/blocks"
	"github.com/heddle/heddle/internal/mr/format/jsonscan"
)

// maxJSONDepth bounds how often a byte is scanned, which may be once for each value that it is in.
const maxJSONDepth = 200

var (
	errJSONDepth = fmt.Errorf("it is nested more than %d deep", maxJSONDepth)
	errJSONTwice = errors.New("the object has it twice")
)

// container calls decode for an object or an array with that opening bracket, one level deeper.
func (d *JSONDecoder) container(t reflect.Type, opening byte, decode jsonDecoder) jsonDecoder {
	return func(text []byte, at int, target place) (int, error) {
		if text[at] != opening {
			return d.mismatch(text, at, t)
		} else if d.depth == maxJSONDepth {
			return 0, errJSONDepth
		}
		d.depth++
		end, err := decode(text, at, target)
		d.depth--
		return end, err
	}
}

// checkEnd takes what jsonscan gave as the end of an object or an array.
func (d *JSONDecoder) checkEnd(text []byte, end int) error {
	if end == jsonscan.Invalid || d.depth == 1 && end < len(text) {
		return errJSONSyntax
	}
	return nil
}

// elementOf returns what reads the elements of a slice, an array or a map.
func (d *JSONDecoder) elementOf(t reflect.Type) (nullable, error) {
	decode, err := d.decoderOf(t.Elem())
	return d.nullable(t.Elem(), decode, false), err
}

// array is for a Go array, which must be filled exactly.
func (d *JSONDecoder) array(t reflect.Type) (jsonDecoder, error) {
	element, err := d.elementOf(t)
	length, size := t.Len(), t.Elem().Size()
	return d.container(t, '[', func(text []byte, start int, target place) (_ int, err error) {
		at, more := jsonscan.First(text, start)
		n := 0
		for ; more && n < length; n++ {
			if at, err = element.decoderFor(text[at])(text, at, target.plus(uintptr(n)*size)); err != nil {
				return 0, inMember("[]", err)
			}
			at, more = jsonscan.Next(text, at, ']')
		}
		if more || n < length {
			return d.mismatch(text, start, t)
		}
		return at, d.checkEnd(text, at)
	}), err
}

// A spare is a variable that a decoder fills through package reflect, which is slow to make one of a place.
type spare struct {
	reflect.Value
	place place
}

// spares has one for each depth, since a value may be within another of its type.
type spares [maxJSONDepth + 1]*spare

func (s *spares) at(depth int, t reflect.Type) *spare {
	if s[depth] == nil {
		made := reflect.New(t)
		s[depth] = &spare{made.Elem(), placeIn(made)}
	}
	return s[depth]
}

func (d *JSONDecoder) slice(t reflect.Type) (jsonDecoder, error) {
	element, err := d.elementOf(t)
	// A short slice is allocated once.
	const leastBytes = 64
	size := t.Elem().Size()
	least := max(1, leastBytes/max(1, int(size)))
	var slices spares
	return d.container(t, '[', func(text []byte, at int, target place) (_ int, err error) {
		at, more := jsonscan.First(text, at)
		if !more {
			store(target, anySlice{})
			return at, d.checkEnd(text, at)
		}
		slice := slices.at(d.depth, t)
		slice.SetZero()
		var first place
		n, room := 0, 0
		for ; more; n++ {
			if n == room {
				slice.SetLen(n)
				slice.Grow(least)
				first, room = placeIn(slice.Value), slice.Cap()
			}
			if at, err = element.decoderFor(text[at])(text, at, first.plus(uintptr(n)*size)); err != nil {
				return 0, inMember("[]", err)
			}
			at, more = jsonscan.Next(text, at, ']')
		}
		store(target, load[anySlice](slice.place)[:n])
		return at, d.checkEnd(text, at)
	}), err
}

// memberAt takes the start of a member, and returns its name and the start of its value.
func memberAt(text []byte, at int) (name []byte, value int, err error) {
	end, value := jsonscan.Name(text, at)
	if value == jsonscan.Invalid {
		return nil, 0, errJSONSyntax
	}
	name, err = unquote(text[at:end])
	return name, value, err
}

func (d *JSONDecoder) dictionary(t reflect.Type) (jsonDecoder, error) {
	parseKey, err := Spelling{}.parser(t.Key(), Tag{})
	if err != nil {
		return d.whole(t, unmarshal), nil //nolint:nilerr // That names the type, if a value is ever there.
	}
	element, err := d.elementOf(t)
	var (
		names        blocks.Strings
		keys, values spares
	)
	keyType, valueType := t.Key(), t.Elem()
	return d.container(t, '{', func(text []byte, at int, target place) (int, error) {
		made, key, value := reflect.MakeMap(t), keys.at(d.depth, keyType), values.at(d.depth, valueType)
		store(target, placeIn(made))
		at, more := jsonscan.First(text, at)
		for n := 1; more; n++ {
			name, start, err := memberAt(text, at)
			if err != nil {
				return 0, err
			}
			if err = parseKey(key.Value, names.String(name)); err == nil {
				at, err = element.decoderFor(text[start])(text, start, value.place)
			}
			made.SetMapIndex(key.Value, value.Value)
			key.SetZero()
			value.SetZero()
			if err != nil || made.Len() < n {
				return d.fail(text, start, inMember(string(name), cmp.Or(err, errJSONTwice)))
			}
			at, more = jsonscan.Next(text, at, '}')
		}
		return at, d.checkEnd(text, at)
	}), err
}

// anything makes the types that encoding/json would put in an interface.
func (d *JSONDecoder) anything() (jsonDecoder, error) {
	var errs [5]error
	var object, array, quoted, boolean, number jsonDecoder
	object, errs[0] = inInterface[map[string]any](d)
	array, errs[1] = inInterface[[]any](d)
	quoted, errs[2] = inInterface[string](d)
	boolean, errs[3] = inInterface[bool](d)
	number, errs[4] = inInterface[float64](d)
	return func(text []byte, at int, target place) (int, error) {
		switch text[at] {
		case '{':
			return object(text, at, target)
		case '[':
			return array(text, at, target)
		case '"':
			return quoted(text, at, target)
		case 't', 'f':
			return boolean(text, at, target)
		}
		return number(text, at, target)
	}, cmp.Or(errs[:]...)
}

func inInterface[T any](d *JSONDecoder) (jsonDecoder, error) {
	decode, err := d.decoderOf(reflect.TypeFor[T]())
	var value, zero T
	return func(text []byte, at int, target place) (int, error) {
		// This value may be within another T that is half read.
		outer := value
		value = zero
		end, err := decode(text, at, placeOf(&value))
		store[any](target, value)
		value = outer
		return end, err
	}, err
}
