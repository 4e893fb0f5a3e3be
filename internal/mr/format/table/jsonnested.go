package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// maxJSONDepth bounds how often a byte is scanned, which is once for each value that it is in.
const maxJSONDepth = 200

type jsonScanner struct {
	input  bytes.Buffer
	tokens jsontext.Decoder
}

// scan calls visit for each member of an object, or with no name for each element
// of an array. What it passes is a part of text, except for a name with escapes.
func (d *JSONDecoder) scan(text []byte, visit func(name, value []byte) error) error {
	if d.depth == maxJSONDepth {
		return fmt.Errorf("it is nested more than %d deep", maxJSONDepth)
	} else if d.depth == len(d.scanners) {
		d.scanners = append(d.scanners, new(jsonScanner))
	}
	s := d.scanners[d.depth]
	d.depth++
	defer func() { d.depth-- }()
	s.input = *bytes.NewBuffer(text)
	// These faults count only in the members that are wanted.
	s.tokens.Reset(&s.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	next := func() ([]byte, error) {
		value, err := s.tokens.ReadValue()
		end := int(s.tokens.InputOffset())
		return text[end-len(value) : end], err
	}
	_, err := s.tokens.ReadToken()
	for err == nil && s.tokens.PeekKind() != '}' && s.tokens.PeekKind() != ']' {
		var name, value []byte
		if text[0] == '{' {
			if name, err = next(); err == nil {
				name, err = unquote(name)
			}
		}
		if err == nil {
			value, err = next()
		}
		if err == nil {
			err = visit(name, value)
		}
	}
	if err == nil {
		_, err = s.tokens.ReadToken()
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short")
	case err == nil && int(s.tokens.InputOffset()) < len(text):
		return fmt.Errorf("%.40q follows the value", text[s.tokens.InputOffset():])
	}
	return err
}

// A member is what an object has for a column.
type member struct {
	text []byte
	// likeness is that of its name, and tied says that another had as much.
	likeness int
	tied     bool
}

// A nameMatcher remembers which columns a name in the text matches, and how well.
type nameMatcher struct {
	columns []Column
	known   map[string][]match
}

type match struct{ column, likeness int }

func (m nameMatcher) matches(name []byte) []match {
	const mostNames, longestName = 1 << 12, 1 << 8
	found, ok := m.known[string(name)]
	if ok {
		return found
	}
	best := 0
	for i, column := range m.columns {
		if like := likeness(string(name), column.Name); like > 0 {
			found, best = append(found, match{i, like}), max(best, like)
		}
	}
	// As in [Find], a name belongs to the field that it matches best.
	found = slices.DeleteFunc(found, func(one match) bool { return one.likeness < best })
	if len(m.known) < mostNames && len(name) <= longestName {
		m.known[string(name)] = found
	}
	return found
}

func (d *JSONDecoder) object(t reflect.Type, constants []Constant) (jsonDecoder, error) {
	columns, err := Columns(t, "json")
	if err != nil {
		return nil, err
	}
	setters := make([]func(member, reflect.Value) error, len(columns))
	for i := range columns {
		if setters[i], err = d.memberSetter(&columns[i], constants); err != nil {
			return nil, err
		}
	}
	names := nameMatcher{columns, map[string][]match{}}
	// An object of the same type within this one adds its members after them.
	var stack []member
	return func(text []byte, target reflect.Value) error {
		if text[0] != '{' {
			return errJSONType(text, target)
		}
		start := len(stack)
		stack = append(stack, make([]member, len(columns))...)
		defer func() { stack = stack[:start] }()
		members := stack[start:]
		err := d.scan(text, func(name, value []byte) error {
			matches := names.matches(name)
			if d.stated && len(matches) == 0 {
				return inMember(string(name), errors.New("the schema has no such column"))
			}
			for _, m := range matches {
				if found := &members[m.column]; m.likeness > found.likeness && (!d.stated || found.text == nil) {
					*found = member{text: value, likeness: m.likeness}
				} else if m.likeness == found.likeness || d.stated {
					found.tied = true
				}
			}
			return nil
		})
		for i := 0; i < len(columns) && err == nil; i++ {
			err = inMember(columns[i].Name, setters[i](members[i], target))
		}
		return err
	}, nil
}

func (d *JSONDecoder) memberSetter(column *Column, constants []Constant) (func(member, reflect.Value) error, error) {
	decode, err := d.decoderOf(column.Type)
	if err != nil {
		return nil, err
	}
	held := pointee(column.Type)
	if column.Tag.has("string") && (isInteger(held) || isFloat(held) || held.Kind() == reflect.Bool || held.Kind() == reflect.String) {
		decode = withinString(decode)
	}
	fill := column.Fill(constants, nil)
	emptyIsNull := d.stated && held != reflect.TypeFor[string]() && !isBytes(held)
	return func(m member, row reflect.Value) error {
		switch {
		case m.tied:
			return errors.New("the object has it twice")
		case emptyIsNull && string(m.text) == `""`:
			return nil
		case m.text == nil && fill != nil:
			return fill(row)
		case m.text == nil && column.isBehindPointer(row.Type()):
			return nil
		}
		return decodeNullable(decode, m.text, column.field(row), column.Tag.optional)
	}, nil
}

// withinString is for the option "string" of encoding/json.
func withinString(decode jsonDecoder) jsonDecoder {
	return func(text []byte, target reflect.Value) error {
		if text[0] == '"' {
			if inner, err := unquote(text); err == nil && jsontext.Value(inner).IsValid() {
				return decode(bytes.TrimSpace(inner), target)
			}
		}
		return errJSONType(text, target)
	}
}

func (d *JSONDecoder) array(t reflect.Type) (jsonDecoder, error) {
	decode, err := d.decoderOf(t.Elem())
	return func(text []byte, target reflect.Value) error {
		if text[0] != '[' {
			return errJSONType(text, target)
		}
		if t.Kind() == reflect.Slice {
			target.Set(reflect.MakeSlice(t, 0, 0))
		}
		n := 0
		err := d.scan(text, func(_, value []byte) error {
			if t.Kind() == reflect.Slice {
				target.Grow(1)
				target.SetLen(n + 1)
			} else if n == t.Len() {
				return errJSONType(text, target)
			}
			n++
			return inMember("[]", decodeNullable(decode, value, target.Index(n-1), false))
		})
		if err == nil && n < target.Len() {
			return errJSONType(text, target)
		}
		return err
	}, err
}

func (d *JSONDecoder) dictionary(t reflect.Type) (jsonDecoder, error) {
	parseKey, err := Spelling{}.parser(t.Key(), Tag{})
	if err != nil {
		return unmarshal, nil //nolint:nilerr // That names the type, if a value is ever there.
	}
	decode, err := d.decoderOf(t.Elem())
	return func(text []byte, target reflect.Value) error {
		if text[0] != '{' {
			return errJSONType(text, target)
		}
		target.Set(reflect.MakeMap(t))
		key, element := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		return d.scan(text, func(name, value []byte) error {
			key.SetZero()
			element.SetZero()
			err := parseKey(key, string(name))
			if err == nil {
				err = decodeNullable(decode, value, element, false)
			}
			before := target.Len()
			target.SetMapIndex(key, element)
			if err == nil && target.Len() == before {
				err = errors.New("the object has it twice")
			}
			return inMember(string(name), err)
		})
	}, err
}
