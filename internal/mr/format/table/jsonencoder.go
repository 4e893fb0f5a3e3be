package table

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"math"

	"github.com/go-json-experiment/json/jsontext"
)

// ReadJSON yields each row as a JSON object, which lasts until the next.
//
// Decimals, dates, times and UUIDs are strings, since JSON's readers round numbers
// and know no others. So are bytes, in base64, and "NaN", "Infinity" and "-Infinity".
// A map is an object, unless its keys are not scalars.
func ReadJSON(rows Rows, yield func(object []byte) error) error {
	encode := objectEncoder(rows, "")
	var object []byte
	for {
		_, err := rows.Next()
		if err == nil {
			object, err = encode(object[:0])
		}
		if err != nil {
			return atRow(rows, err)
		}
		if err := yield(object); err != nil {
			return err
		}
	}
}

// An encoder appends a source's next value.
type encoder func(dst []byte) ([]byte, error)

func encoderOf(source Source, path string) encoder {
	var nested encoder
	t := source.Type()
	switch {
	case t.Kind == Struct:
		nested = objectEncoder(source, path)
	case t.Kind == Map && t.Fields[0].Fields[0].isScalar():
		nested = sequenceEncoder(source, '{', '}', entryEncoder(source.Open(0), path))
	case t.Kind == List || t.Kind == Map:
		nested = sequenceEncoder(source, '[', ']', encoderOf(source.Open(0), path+"[]"))
	}
	return func(dst []byte) ([]byte, error) {
		switch value, err := source.Next(); {
		case err != nil:
			return nil, err
		case value == nil:
			return append(dst, "null"...), nil
		case nested != nil:
			return nested(dst)
		default:
			dst, err = t.appendJSON(dst, value)
			return dst, inColumn(path, err)
		}
	}
}

func objectEncoder(source Source, path string) encoder {
	var (
		names    [][]byte
		encoders []encoder
		invalid  error
		seen     = map[string]bool{}
	)
	for i, field := range source.Type().Fields {
		name, err := jsontext.AppendQuote(nil, field.Name)
		invalid = cmp.Or(invalid, inColumn(join(path, field.Name), err))
		if seen[field.Name] {
			invalid = Invalidf("the file has the column %q twice", join(path, field.Name))
		}
		seen[field.Name] = true
		names, encoders = append(names, append(name, ':')), append(encoders, encoderOf(source.Open(i), join(path, field.Name)))
	}
	return func(dst []byte) (_ []byte, err error) {
		dst = append(dst, '{')
		for i, encode := range encoders {
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, err = encode(append(dst, names[i]...)); err != nil {
				return nil, err
			}
		}
		return append(dst, '}'), invalid
	}
}

func sequenceEncoder(source Source, opening, closing byte, encode encoder) encoder {
	return func(dst []byte) (_ []byte, err error) {
		dst = append(dst, opening)
		for n := 0; ; n++ {
			if more, err := source.More(); !more {
				return append(dst, closing), err
			}
			if n > 0 {
				dst = append(dst, ',')
			}
			if dst, err = encode(dst); err != nil {
				return nil, err
			}
		}
	}
}

func entryEncoder(entry Source, path string) encoder {
	encodeKey, encodeValue := encoderOf(entry.Open(0), path+"[key]"), encoderOf(entry.Open(1), path+"[]")
	var key []byte
	return func(dst []byte) (_ []byte, err error) {
		if _, err := entry.Next(); err != nil {
			return nil, err
		}
		if key, err = encodeKey(key[:0]); err != nil {
			return nil, err
		}
		return encodeValue(append(append(append(dst, '"'), unwrapped(key)...), '"', ':'))
	}
}

// unwrapped takes the quotes off a JSON string, and leaves its escapes.
func unwrapped(text []byte) []byte {
	if text[0] == '"' {
		return text[1 : len(text)-1]
	}
	return text
}

func (t *Type) appendJSON(dst []byte, v *Value) ([]byte, error) {
	switch t.Kind {
	case Bool, Int, Uint:
		return t.appendText(dst, v), nil
	case Float:
		return t.appendJSONFloat(dst, v), nil
	case String:
		if dst, err := jsontext.AppendQuote(dst, v.Text); err == nil {
			return dst, nil
		}
		return nil, fmt.Errorf("%.80q is not UTF-8", v.Text)
	case Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(v.Text)), '"'), nil
	case Unsupported:
		return nil, errMismatch(t, nil)
	}
	return append(t.appendText(append(dst, '"'), v), '"'), nil
}

func (t *Type) appendJSONFloat(dst []byte, v *Value) []byte {
	switch {
	case math.IsNaN(v.Float):
		return append(dst, `"NaN"`...)
	case math.IsInf(v.Float, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(v.Float, -1):
		return append(dst, `"-Infinity"`...)
	}
	// Python takes a number with no point for an integer.
	start := len(dst)
	dst = t.appendText(dst, v)
	if !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}
