package table

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/base/blocks"
	"github.com/heddle/heddle/internal/base/fastparse"
	"github.com/heddle/heddle/internal/mr/format/jsonscan"
)

// scalar returns the decoder of a type that has no members or elements to be read one by one.
// It stores the usual spellings itself, and leaves the others and all errors to a general one.
func (d *JSONDecoder) scalar(t reflect.Type) (jsonDecoder, error) {
	switch {
	case t == timeType:
		return jsonTime(d.whole(t, decodeJSONTime)), nil
	case t == literalType:
		return jsonString(d.whole(t, decodeLiteral)), nil
	case implements[json.Unmarshaler](t):
		return d.whole(t, unmarshalOwn), nil
	case implements[encoding.TextUnmarshaler](t):
		return d.whole(t, unmarshalText), nil
	case t == reflect.TypeFor[json.Number]() || t.Kind() == reflect.Slice:
		return d.whole(t, unmarshal), nil
	}
	general := d.whole(t, decodeJSONScalar)
	if d.stated && t.Kind() != reflect.String {
		decode, err := quotedOrPlain(t)
		if err != nil {
			return nil, err
		}
		general = d.whole(t, decode)
	}
	if usual := usualJSON[t.Kind()]; usual != nil {
		return usual(general), nil
	}
	return general, nil
}

var usualJSON = map[reflect.Kind]func(general jsonDecoder) jsonDecoder{
	reflect.Int: jsonInteger[int], reflect.Uint: jsonInteger[uint],
	reflect.Int8: jsonInteger[int8], reflect.Uint8: jsonInteger[uint8],
	reflect.Int16: jsonInteger[int16], reflect.Uint16: jsonInteger[uint16],
	reflect.Int32: jsonInteger[int32], reflect.Uint32: jsonInteger[uint32],
	reflect.Int64: jsonInteger[int64], reflect.Uint64: jsonInteger[uint64],
	reflect.Float32: jsonFloat(fastparse.Decimal.Float32), reflect.Float64: jsonFloat(fastparse.Decimal.Float64),
	reflect.Bool: jsonBool, reflect.String: jsonString,
}

// whole finds a value's end, and then gives decode just that value.
func (d *JSONDecoder) whole(t reflect.Type, decode func(text []byte, target reflect.Value) error) jsonDecoder {
	return func(text []byte, at int, target place) (int, error) {
		end, err := d.skip(text, at)
		if err != nil {
			return 0, err
		}
		return end, decode(text[at:end:end], target.value(t))
	}
}

// The compiler inlines nothing into the closure of a function that it has itself inlined.
// That would slow this decoder and those that follow.
//
//go:noinline
func jsonInteger[T int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64](general jsonDecoder) jsonDecoder {
	return func(text []byte, at int, target place) (int, error) {
		n, length := fastparse.LeadingInt(text[at:])
		if !isAllOfNumber(text[at:], length) || int64(T(n)) != n || n < 0 && T(n) > 0 {
			return general(text, at, target)
		}
		store(target, T(n))
		return at + length, nil
	}
}

//go:noinline
func jsonFloat[T float32 | float64](nearest func(fastparse.Decimal) (T, bool)) func(general jsonDecoder) jsonDecoder {
	return func(general jsonDecoder) jsonDecoder {
		return func(text []byte, at int, target place) (int, error) {
			decimal, length := fastparse.LeadingDecimal(text[at:], '.')
			n, ok := nearest(decimal)
			if !ok || !isAllOfNumber(text[at:], length) {
				return general(text, at, target)
			}
			store(target, n)
			return at + length, nil
		}
	}
}

// isAllOfNumber reports whether the length that fastparse read is a whole JSON number, without a leading zero.
func isAllOfNumber(text []byte, length int) bool {
	if length == 0 || length < len(text) && (text[length] == '.' || text[length]|('a'-'A') == 'e') {
		return false
	}
	first := 0
	if text[0] == '-' {
		first = 1
	}
	return text[first] != '0' || length == first+1 || text[first+1] == '.'
}

//go:noinline
func jsonBool(general jsonDecoder) jsonDecoder {
	return func(text []byte, at int, target place) (int, error) {
		switch {
		case hasAt(text, at, "true"):
			store(target, true)
			return at + len("true"), nil
		case hasAt(text, at, "false"):
			return at + len("false"), nil
		}
		return general(text, at, target)
	}
}

func hasAt(text []byte, at int, part string) bool {
	return at+len(part) <= len(text) && string(text[at:at+len(part)]) == part
}

//go:noinline
func jsonString(general jsonDecoder) jsonDecoder {
	var (
		texts     blocks.Strings
		unescaped []byte
	)
	return func(text []byte, at int, target place) (_ int, err error) {
		switch end, escaped := jsonscan.String(text, at); {
		case end == jsonscan.Invalid:
			return general(text, at, target)
		case escaped:
			unescaped, err = jsontext.AppendUnquote(unescaped[:0], text[at:end])
			store(target, texts.String(unescaped))
			return end, err
		default:
			store(target, texts.String(text[at+1:end-1]))
			return end, nil
		}
	}
}

//go:noinline
func jsonTime(general jsonDecoder) jsonDecoder {
	return func(text []byte, at int, target place) (int, error) {
		if end, _ := jsonscan.String(text, at); end != jsonscan.Invalid {
			if parsed, ok := fastparse.Time(text[at+1 : end-1]); ok {
				store(target, parsed)
				return end, nil
			}
		}
		return general(text, at, target)
	}
}

// withinString is for the option "string" of encoding/json.
func (d *JSONDecoder) withinString(t reflect.Type, decode jsonDecoder) jsonDecoder {
	return func(text []byte, at int, target place) (int, error) {
		if end, _ := jsonscan.String(text, at); end != jsonscan.Invalid {
			inner, err := unquote(text[at:end])
			if err == nil && (jsonscan.Number(inner, 0) == len(inner) || jsontext.Value(inner).IsValid()) {
				_, err = decode(bytes.TrimSpace(inner), 0, target)
				return end, err
			}
		}
		return d.mismatch(text, at, t)
	}
}

// onlyDigits is for integers that the tag says are scaled. It refuses any number with a point or an exponent.
func onlyDigits(tag Tag, decode jsonDecoder) jsonDecoder {
	return func(text []byte, at int, target place) (int, error) {
		end, err := decode(text, at, target)
		if err != nil || !bytes.ContainsAny(text[at:end], ".eE") {
			return end, err
		}
		tokens := jsontext.NewDecoder(bytes.NewReader(text[at:end]), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for token, err := tokens.ReadToken(); err == nil; token, err = tokens.ReadToken() {
			if token.Kind() == '0' && strings.ContainsAny(token.String(), ".eE") {
				return end, tag.errScaled(token.String())
			}
		}
		return end, nil
	}
}

func unmarshal(text []byte, target reflect.Value) error {
	return json.Unmarshal(text, target.Addr().Interface())
}

// unmarshalOwn is unmarshal for a [json.Unmarshaler]. Only an object can be a whole text that has not been checked.
func unmarshalOwn(text []byte, target reflect.Value) error {
	if text[0] == '{' && jsonscan.Value(text, 0, 0) != len(text) {
		return unmarshal(text, target)
	}
	own, _ := reflect.TypeAssert[json.Unmarshaler](target.Addr())
	// The scanner takes NaN and Infinity, with which a raw message could not be written again.
	if _, raw := own.(*json.RawMessage); raw && bytes.ContainsAny(text, "NI") {
		return unmarshal(text, target)
	}
	return own.UnmarshalJSON(text)
}

// unmarshalText is unmarshal for an [encoding.TextUnmarshaler].
func unmarshalText(text []byte, target reflect.Value) error {
	if text[0] != '"' || bytes.IndexByte(text, '\\') >= 0 {
		return unmarshal(text, target)
	}
	own, _ := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr())
	return own.UnmarshalText(text[1 : len(text)-1])
}

func isJSONNumber(text []byte) bool { return text[0] == '-' || text[0] >= '0' && text[0] <= '9' }

func unquote(text []byte) ([]byte, error) {
	if bytes.IndexByte(text, '\\') < 0 {
		return text[1 : len(text)-1], nil
	}
	return jsontext.AppendUnquote(nil, text)
}

// decodeJSONScalar reads the numbers that fastparse declines, and refuses all else.
func decodeJSONScalar(text []byte, target reflect.Value) error {
	switch {
	case target.CanFloat() && (isJSONNumber(text) || isInfiniteOrNaN(text)):
		return setFloat(target, string(bytes.Trim(text, `"`)), "json.Number")
	case target.CanInt() || target.CanUint():
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && setInteger(target, n, false) || setWhole(target, string(text)) {
			return nil
		}
	}
	err := errJSONType(text, target.Type())
	if text[0] == '"' {
		if inner := unwrapped(text); jsonscan.Number(inner, 0) == len(inner) && decodeJSONScalar(inner, target) == nil {
			return quotedNumberError{err}
		}
	}
	return err
}

// A quotedNumberError is for a number that would fit without its quotes.
type quotedNumberError struct{ error }

// isInfiniteOrNaN knows them in quotes, as Spark and [ReadJSON] write them, and without.
func isInfiniteOrNaN(text []byte) bool {
	text = unwrapped(text)
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

func decodeJSONTime(text []byte, target reflect.Value) error {
	if text[0] != '"' {
		return errJSONType(text, timeType)
	}
	plain, err := unquote(text)
	if err != nil {
		return err
	}
	at, err := parseTime(string(plain), nil)
	setTime(target, at)
	return err
}
