package table

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A JSONDecoder reads JSON values into one Go type, for one goroutine. Unlike
// encoding/json it matches names as [Find] does, treats a null or a missing member
// as CSV treats an empty cell, and changes no number.
type JSONDecoder struct {
	decode   jsonDecoder
	decoders map[reflect.Type]*jsonDecoder
	// stated is for a [JSONSource]. It refuses a member for which there is no field, and
	// takes the strings that cells of CSV become.
	stated bool
	// Each level of a value takes a scanner, and depth of them are in use.
	scanners []*jsonScanner
	depth    int
}

// A jsonDecoder reads a value that is not null into a target that is zero.
type jsonDecoder func(text []byte, target reflect.Value) error

// NewJSONDecoder returns a decoder of t. If that is a struct, the constants fill
// the fields that a value has no members for.
func NewJSONDecoder(t reflect.Type, constants []Constant) (*JSONDecoder, error) {
	return newJSONDecoder(t, constants, false)
}

func newJSONDecoder(t reflect.Type, constants []Constant, stated bool) (d *JSONDecoder, err error) {
	d = &JSONDecoder{decoders: map[reflect.Type]*jsonDecoder{}, stated: stated}
	t = pointee(t)
	if t.Kind() == reflect.Struct && !readsJSON(t) {
		d.decode, err = d.object(t, constants)
	} else {
		d.decode, err = d.decoderOf(t)
	}
	return d, err
}

// Decode reads one whole value, without spaces around it, into a target that is zero.
func (d *JSONDecoder) Decode(text []byte, target reflect.Value) error {
	if !utf8.Valid(text) {
		return errors.New("the text is not UTF-8, so convert the file with iconv")
	}
	// An object is checked as it is taken apart, which saves a pass over it.
	var err error
	switch isObject := len(text) > 0 && text[0] == '{'; {
	case !isObject && !json.Valid(text):
		err = json.Unmarshal(text, new(json.RawMessage))
	case string(text) == "null" && target.Kind() == reflect.Struct:
		return errors.New("null is not an object")
	default:
		err = decodeNullable(d.decode, text, target, false)
	}
	if err != nil && len(text) > 0 && (text[0] == '[' || string(text) == "{") {
		return fmt.Errorf("%w; JSON Lines has one whole record on each line, which jq -c can make of other JSON", err)
	}
	return err
}

// A memberError is a fault within a value, with the way to it.
type memberError struct {
	path string
	err  error
}

func (e *memberError) Error() string { return fmt.Sprintf("column %.200q: %v", e.path, e.err) }
func (e *memberError) Unwrap() error { return e.err }

func inMember(name string, err error) error {
	if inner, ok := err.(*memberError); ok { //nolint:errorlint // A wrapped one has its own text.
		inner.path = join(name, inner.path)
		return inner
	} else if err != nil {
		return &memberError{name, err}
	}
	return nil
}

// decodeNullable takes nil for a member that is missing.
func decodeNullable(decode jsonDecoder, text []byte, target reflect.Value, optional bool) error {
	if text != nil && string(text) != "null" {
		return decode(text, allocated(target))
	}
	switch target.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Interface:
		return nil
	case reflect.Slice, reflect.String:
		optional = true
	}
	if text != nil && implements[json.Unmarshaler](target.Type()) {
		if err := unmarshal(text, target); err != nil || !target.IsZero() || zeroIsNull(target.Type()) {
			return err
		}
	}
	if !optional {
		return fmt.Errorf("it is %s, which a field of type %s cannot be, unless it is a pointer or tagged omitempty",
			cmp.Or(string(text), "missing"), target.Type())
	}
	return nil
}

// zeroIsNull reports whether a type has a flag, as null.Int does, or is just a pointer.
// Others, such as time.Time and decimals, ignore a null, which would then pass for a zero.
func zeroIsNull(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.PkgPath() == "math/big" {
		return false
	}
	for field := range t.Fields() {
		if kind := field.Type.Kind(); kind == reflect.Bool || kind == reflect.Pointer && t.NumField() == 1 || zeroIsNull(field.Type) {
			return true
		}
	}
	return false
}

func readsJSON(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

// decoderOf is for what t points to. It allows for a type that contains itself.
func (d *JSONDecoder) decoderOf(t reflect.Type) (_ jsonDecoder, err error) {
	t = pointee(t)
	if known := d.decoders[t]; known != nil {
		return func(text []byte, target reflect.Value) error { return (*known)(text, target) }, nil
	}
	var decode jsonDecoder
	d.decoders[t] = &decode
	switch kind := t.Kind(); {
	case t == timeType:
		decode = decodeJSONTime
	case t == literalType:
		decode = decodeLiteral
	case readsJSON(t) || t == reflect.TypeFor[json.Number]() || kind == reflect.Slice && isBytes(t):
		decode = unmarshal
	case kind == reflect.Struct:
		decode, err = d.object(t, nil)
	case kind == reflect.Slice || kind == reflect.Array:
		decode, err = d.array(t)
	case kind == reflect.Map:
		decode, err = d.dictionary(t)
	case kind == reflect.Interface && t.NumMethod() == 0:
		decode = d.decodeAny
	case d.stated && kind != reflect.String:
		decode, err = quotedOrPlain(t)
	default:
		decode = decodeJSONScalar
	}
	return decode, err
}

func unmarshal(text []byte, target reflect.Value) error {
	return json.Unmarshal(text, target.Addr().Interface())
}

func errJSONType(text []byte, target reflect.Value) error {
	return fmt.Errorf("%.80s does not fit %.80s", text, target.Type())
}

func isJSONNumber(text []byte) bool { return text[0] == '-' || text[0] >= '0' && text[0] <= '9' }

func unquote(text []byte) ([]byte, error) {
	if bytes.IndexByte(text, '\\') < 0 {
		return text[1 : len(text)-1], nil
	}
	return jsontext.AppendUnquote(nil, text)
}

func decodeJSONScalar(text []byte, target reflect.Value) error {
	switch kind := target.Kind(); {
	case kind == reflect.String && text[0] == '"':
		plain, err := unquote(text)
		target.SetString(string(plain))
		return err
	case kind == reflect.Bool && (string(text) == "true" || string(text) == "false"):
		target.SetBool(text[0] == 't')
		return nil
	case target.CanFloat() && (isJSONNumber(text) || isInfiniteOrNaN(text)):
		return setFloat(target, string(bytes.Trim(text, `"`)))
	case target.CanInt() || target.CanUint():
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && setInteger(target, n, false) || setWhole(target, string(text)) {
			return nil
		}
	}
	if text[0] == '"' && (target.CanInt() || target.CanUint() || target.CanFloat()) {
		return fmt.Errorf("%w: a number in quotes needs the tag json:\",string\"", errJSONType(text, target))
	}
	return errJSONType(text, target)
}

// isInfiniteOrNaN knows the strings in which Spark and [ReadJSON] write them.
func isInfiniteOrNaN(text []byte) bool {
	return string(text) == `"NaN"` || string(text) == `"Infinity"` || string(text) == `"-Infinity"`
}

func decodeJSONTime(text []byte, target reflect.Value) error {
	if text[0] != '"' {
		return errJSONType(text, target)
	}
	plain, err := unquote(text)
	if err != nil {
		return err
	}
	at, err := parseTime(string(plain), nil)
	setTime(target, at)
	return err
}

// decodeAny makes the types that encoding/json would.
func (d *JSONDecoder) decodeAny(text []byte, target reflect.Value) error {
	t := reflect.TypeFor[float64]()
	switch text[0] {
	case '{':
		t = reflect.TypeFor[map[string]any]()
	case '[':
		t = reflect.TypeFor[[]any]()
	case '"':
		t = reflect.TypeFor[string]()
	case 't', 'f':
		t = reflect.TypeFor[bool]()
	}
	value := reflect.New(t).Elem()
	decode, err := d.decoderOf(t)
	if err == nil {
		err = decode(text, value)
	}
	target.Set(value)
	return err
}
