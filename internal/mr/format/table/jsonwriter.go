package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"unicode/utf8"
)

// A JSONWriter writes what one variable holds as lines of JSON, for one goroutine. It differs from
// encoding/json in that it moves no time, changes no text, and writes floats that are not finite.
type JSONWriter struct {
	w             io.Writer
	value         reflect.Value
	line          bytes.Buffer
	encoder       *json.Encoder
	times, floats *Replacer
	// distinct says that floats gives each of nonFiniteNames its own digit.
	distinct bool
}

// NewJSONWriter returns a writer of a variable.
func NewJSONWriter(w io.Writer, value reflect.Value) (*JSONWriter, error) {
	j := &JSONWriter{w: w, value: value, times: newTimeReplacer(value.Type(), "json")}
	j.encoder = json.NewEncoder(&j.line)
	j.encoder.SetEscapeHTML(false)
	return j, j.times.badTag
}

// Write writes the variable's present value.
func (j *JSONWriter) Write() error {
	line, err := j.encodeExactly()
	if err != nil {
		return Invalidf("writing the output as JSON: %w", err)
	}
	_, err = j.w.Write(line)
	return err
}

func (j *JSONWriter) encodeExactly() ([]byte, error) {
	value, err := j.times.Apply(j.value)
	if err != nil {
		return nil, err
	} else if j.times.badTag != nil {
		return nil, j.times.badTag // It is of a value in an interface.
	}
	line, err := j.encode(value)
	if _, ok := errors.AsType[*json.UnsupportedValueError](err); ok {
		line, err = j.encodeNonFinite(value)
	}
	if err != nil {
		return nil, err
	}
	// The library puts U+FFFD in place of other bytes, but the value may have had that character itself.
	replaced := bytes.Contains(line, []byte(`\ufffd`)) || bytes.Contains(line, []byte("\ufffd"))
	if !utf8.Valid(line) || replaced && hasInvalidText(value) {
		return nil, fmt.Errorf("JSON cannot hold text that is not UTF-8, as in %.200q: convert it, or use []byte", bytes.TrimSpace(line))
	}
	return line, nil
}

// encode returns a line that lasts until the next call.
func (j *JSONWriter) encode(value reflect.Value) ([]byte, error) {
	j.line.Reset()
	err := j.encoder.Encode(value.Addr().Interface())
	return j.line.Bytes(), err
}

var nonFiniteNames = map[byte]string{'2': "NaN", '3': "Infinity", '4': "-Infinity"}

// encodeNonFinite has the library encode two copies of a value, with digits in place of the
// floats that it refuses. The lines differ just where those belong:
//
//	{"a":1,"b":1,"c":[1]}                  each is 1
//	{"a":2,"b":1,"c":[4]}                  each is its key in nonFiniteNames
//	{"a":"NaN","b":1,"c":["-Infinity"]}    the result
func (j *JSONWriter) encodeNonFinite(value reflect.Value) (line []byte, _ error) {
	if j.floats == nil {
		j.floats = newReplacer("json", isFloat, j.digitFor, nil)
		j.floats.root = j.floats.compile(value.Type())
	}
	var lines [2][]byte
	for i := range lines {
		j.distinct = i == 1
		finite, err := j.floats.Apply(value)
		if err == nil {
			line, err = j.encode(finite)
		}
		if err != nil {
			return nil, err
		}
		lines[i] = bytes.Clone(line)
	}
	ones, digits := lines[0], lines[1]
	if len(ones) != len(digits) {
		return nil, errUnsteadyJSON
	}
	line = line[:0]
	for i, c := range digits {
		switch {
		case c == ones[i]:
			line = append(line, c)
		case ones[i] != '1' || nonFiniteNames[c] == "":
			return nil, errUnsteadyJSON
		case digits[i+1] == '"': // The tag "string" has put it in quotes.
			line = append(line, nonFiniteNames[c]...)
		default:
			line = append(append(append(line, '"'), nonFiniteNames[c]...), '"')
		}
	}
	return line, nil
}

var errUnsteadyJSON = errors.New("a value with a NaN or an infinity is encoded twice, and its methods gave two results")

func (j *JSONWriter) digitFor(float reflect.Value) reflect.Value {
	var digit float64
	switch n := float.Float(); {
	case math.IsNaN(n):
		digit = 2
	case math.IsInf(n, 1):
		digit = 3
	case math.IsInf(n, -1):
		digit = 4
	default:
		return reflect.Value{}
	}
	if !j.distinct {
		digit = 1
	}
	return reflect.ValueOf(digit).Convert(float.Type())
}

// hasInvalidText looks at the strings that JSON takes from a value.
func hasInvalidText(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return hasInvalidText(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for key, element := range v.Seq2() {
			if hasInvalidText(key) || hasInvalidText(element) {
				return true
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			field := v.Type().Field(i)
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" && hasInvalidText(v.Field(i)) {
				return true
			}
		}
	}
	return false
}
