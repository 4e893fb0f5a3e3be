package table

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/mr/format/jsonscan"
)

// A JSONDecoder reads JSON values into one variable, for one goroutine. Unlike
// encoding/json it matches names as [Find] does, treats a null or a missing member
// as CSV treats an empty cell, and changes no number.
//
// It is compiled from the variable's type, as a tree of functions that check the
// syntax and store the values in one pass over the text.
type JSONDecoder struct {
	target   place
	isStruct bool
	root     nullable
	// decoders has the types that may contain themselves.
	decoders map[reflect.Type]*jsonDecoder
	// stated is for a [JSONSource]. It refuses a member for which there is no field, and
	// takes the strings that cells of CSV become.
	stated bool
	// depth counts the objects and arrays that are being read.
	depth int
}

// A jsonDecoder reads the value that starts at text[at] into a target that is zero, and returns
// the value's end. If it fails, it may have stopped before it came to a fault in the syntax.
type jsonDecoder func(text []byte, at int, target place) (end int, err error)

// errJSONSyntax is also for text that is not UTF-8. It comes before any other fault of a value,
// and [JSONDecoder.Decode] puts the details in its place.
var errJSONSyntax = errors.New("the text is not JSON")

// NewJSONDecoder returns a decoder into a variable. If that is a struct, the constants
// fill the fields that a value has no members for.
func NewJSONDecoder(target reflect.Value, constants []Constant) (*JSONDecoder, error) {
	return newJSONDecoder(target, constants, false)
}

func newJSONDecoder(target reflect.Value, constants []Constant, stated bool) (d *JSONDecoder, err error) {
	d = &JSONDecoder{
		target: placeIn(target.Addr()), isStruct: target.Kind() == reflect.Struct, decoders: map[reflect.Type]*jsonDecoder{}, stated: stated,
	}
	var decode jsonDecoder
	if t := pointee(target.Type()); t.Kind() == reflect.Struct && !readsJSON(t) {
		decode, err = d.object(t, constants)
	} else {
		decode, err = d.decoderOf(t)
	}
	d.root = d.nullable(target.Type(), decode, false)
	return d, err
}

// Decode reads one whole value, without spaces around it. The variable must be zero.
func (d *JSONDecoder) Decode(text []byte) error {
	// An object is checked as it is taken apart, which saves a pass over it.
	var err error
	switch isObject := len(text) > 0 && text[0] == '{'; {
	case !isObject && jsonscan.Value(text, 0, 0) != len(text):
		err = cmp.Or(json.Unmarshal(withoutNonFinite(text), new(json.RawMessage)), errJSONSyntax)
	case d.isStruct && string(text) == "null":
		return errors.New("null is not an object")
	default:
		d.depth = 0
		if _, err = d.root.decoderFor(text[0])(text, 0, d.target); err == nil {
			return nil
		}
	}
	if !utf8.Valid(text) {
		return errors.New("the text is not UTF-8, so convert the file with iconv")
	} else if errors.Is(err, errJSONSyntax) {
		err = explainSyntax(withoutNonFinite(text))
	}
	if len(text) > 0 && (text[0] == '[' || string(text) == "{") {
		return fmt.Errorf("%w; JSON Lines has one whole record on each line, which jq -c can make of other JSON", err)
	}
	return err
}

var stringOrNonFinite = lazy.Regexp(`"(?:[^"\\]|\\.)*"|\b(?:NaN|Infinity)\b`)

// withoutNonFinite puts a zero and spaces in place of each NaN and Infinity, which a library would take for the fault.
func withoutNonFinite(text []byte) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	return stringOrNonFinite().ReplaceAllFunc(text, func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		return fmt.Appendf(nil, "%-*d", len(found), 0)
	})
}

// explainSyntax asks the library what is wrong with an object.
func explainSyntax(text []byte) error {
	// These faults count only in the members that are wanted.
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := tokens.ReadToken()
	for err == nil && tokens.PeekKind() != '}' && tokens.PeekKind() != ']' {
		var name []byte
		if name, err = tokens.ReadValue(); err == nil {
			_, err = unquote(name)
		}
		if err == nil {
			_, err = tokens.ReadValue()
		}
	}
	if err == nil {
		_, err = tokens.ReadToken()
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short")
	case err == nil && int(tokens.InputOffset()) < len(text):
		return fmt.Errorf("%.40q follows the value", text[tokens.InputOffset():])
	}
	return cmp.Or(err, errJSONSyntax)
}

// skip returns the end of a value without reading it. A value at 0 is the whole text.
func (d *JSONDecoder) skip(text []byte, at int) (end int, err error) {
	if at > 0 {
		end = jsonscan.Value(text, at, d.depth)
	} else if utf8.Valid(text) {
		end = len(text)
	}
	if end <= at {
		return 0, errJSONSyntax
	}
	return end, nil
}

// fail skips a value and returns err, unless it finds a fault in the syntax.
func (d *JSONDecoder) fail(text []byte, at int, err error) (end int, _ error) {
	end, invalid := d.skip(text, at)
	if invalid != nil {
		return 0, invalid
	}
	return end, err
}

// mismatch is the error for a value that is not of the kind that t takes.
func (d *JSONDecoder) mismatch(text []byte, at int, t reflect.Type) (end int, err error) {
	if end, err = d.skip(text, at); err != nil {
		return 0, err
	}
	return end, errJSONType(text[at:end], t)
}

func errJSONType(text []byte, t reflect.Type) error {
	return fmt.Errorf("%.80s does not fit %.80s", text, t)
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

// decoderOf is for the values of what t points to that are not null.
func (d *JSONDecoder) decoderOf(t reflect.Type) (_ jsonDecoder, err error) {
	t = pointee(t)
	if !isJSONContainer(t) {
		return d.scalar(t)
	}
	if known := d.decoders[t]; known != nil {
		return func(text []byte, at int, target place) (int, error) { return (*known)(text, at, target) }, nil
	}
	var decode jsonDecoder
	d.decoders[t] = &decode
	switch t.Kind() {
	case reflect.Struct:
		decode, err = d.object(t, nil)
	case reflect.Array:
		decode, err = d.array(t)
	case reflect.Slice:
		decode, err = d.slice(t)
	case reflect.Map:
		decode, err = d.dictionary(t)
	default:
		decode, err = d.anything()
	}
	return decode, err
}

func isJSONContainer(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct, reflect.Array, reflect.Map:
		return !readsJSON(t)
	case reflect.Slice:
		return !readsJSON(t) && !isBytes(t)
	}
	return t.Kind() == reflect.Interface && t.NumMethod() == 0
}

func readsJSON(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}
