package table

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A Spelling says how a text file writes what cannot be guessed. Its errors name
// these fields, which are also options of the job.
type Spelling struct {
	// DecimalMark is '.', ',', or 0 if it is not known.
	DecimalMark rune
	// MayGroupByPoints says that, with no DecimalMark, 1.000 may be a thousand.
	MayGroupByPoints bool
	// Nulls stand for no value, as an empty cell does. If it is nil, see cellParser.
	Nulls       []string
	TimeLayouts []string
	// KeepEmpty says that "" in quotes is text, and no null.
	KeepEmpty bool
}

// A parser reads text into a field that is zero.
type parser func(field reflect.Value, text string) error

// usualNulls are taken for null where they cannot be a value.
var usualNulls = []string{`\N`, "NULL", "NA", "N/A", "#N/A", "NONE"}

// cellParser returns what reads a cell, in any spelling, into its column's field.
func (s Spelling) cellParser(c *Column) (func(field reflect.Value, text string, quoted bool) error, error) {
	t := pointee(c.Type)
	parse, err := s.parser(t, c.Tag)
	if err != nil {
		return nil, inColumn(c.Name, err)
	}
	nullable := t != c.Type || c.Tag.optional
	verbatim := isVerbatim(t)
	// A type of the user's own may have a value for empty text.
	parsesEmpty := verbatim || t != timeType && readsItself(t)
	null := func(field reflect.Value, text string) error {
		field.SetZero()
		if nullable || parsesEmpty && parse(field, "") == nil {
			return nil
		}
		return Invalidf("column %q is %s, which a field of type %s cannot be, unless it is a pointer or tagged omitempty",
			c.Name, cmp.Or(text, "empty"), t)
	}
	return func(field reflect.Value, text string, quoted bool) error {
		if !verbatim {
			text = strings.TrimSpace(text)
		}
		switch marker := !verbatim || !quoted; {
		case text == "" && (marker || !s.KeepEmpty) || marker && (slices.Contains(s.Nulls, text) || s.Nulls == nil && text == `\N`):
			return null(field, text)
		case marker && verbatim && s.Nulls == nil && text == "NULL":
			return inColumn(c.Name,
				errors.New(`NULL may be a word or a null: set the option Nulls to {"NULL"} for a null, or to {""} for a word`))
		}
		err := parse(allocated(field), text)
		if err != nil && s.Nulls == nil && slices.Contains(usualNulls, strings.ToUpper(text)) {
			return null(field, text)
		}
		return inColumn(c.Name, err)
	}, nil
}

// isVerbatim reports whether a field takes a cell's text as it is.
func isVerbatim(t reflect.Type) bool {
	return t.Kind() == reflect.String || t.Kind() == reflect.Interface || t == reflect.TypeFor[[]byte]()
}

// A csvUnmarshaler is the counterpart of the MarshalCSV that the CSV format calls.
type csvUnmarshaler interface{ UnmarshalCSV([]byte) error }

func readsItself(t reflect.Type) bool {
	return implements[encoding.TextUnmarshaler](t) || implements[csvUnmarshaler](t)
}

func (s Spelling) parser(t reflect.Type, tag Tag) (parser, error) {
	switch stated := tag.storedAs(t); {
	case holdsRaw(t, stated) || t == durationType && stated != nil && stated.Kind == Time:
		set := setterOf(stated, t, tag)
		return func(field reflect.Value, text string) error {
			v, err := stated.parse(text)
			return cmp.Or(err, set(field, &v))
		}, nil
	case t == timeType:
		return s.parseTime, nil
	case readsItself(t):
		return parseOwn, nil
	case isInteger(t) && tag.scaled != nil:
		return func(field reflect.Value, text string) error {
			if strings.Contains(s.plain(text), ".") && s.isNumber(text) {
				return tag.errScaled(text)
			}
			return s.parseInteger(field, text)
		}, nil
	case isInteger(t):
		return s.parseInteger, nil
	case isFloat(t):
		return s.parseFloat, nil
	case t.Kind() == reflect.Bool:
		return parseBool, nil
	case t.Kind() == reflect.String:
		return func(field reflect.Value, text string) error {
			field.SetString(text)
			return nil
		}, nil
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return func(field reflect.Value, text string) error {
			field.Set(reflect.ValueOf(text))
			return nil
		}, nil
	case isBytes(t):
		return func(field reflect.Value, text string) error { return setBytes(field, []byte(text)) }, nil
	}
	return nil, fmt.Errorf("unsupported type %s: text can be read into a string, a number, a bool, a time or a type with UnmarshalText", t)
}

func parseOwn(field reflect.Value, text string) error {
	if own, ok := reflect.TypeAssert[csvUnmarshaler](field.Addr()); ok {
		return own.UnmarshalCSV([]byte(text))
	}
	own, _ := reflect.TypeAssert[encoding.TextUnmarshaler](field.Addr())
	return own.UnmarshalText([]byte(text))
}

func (s Spelling) parseTime(field reflect.Value, text string) error {
	at, err := parseTime(text, s.TimeLayouts)
	switch {
	case err == nil:
		setTime(field, at)
		return nil
	case len(s.TimeLayouts) > 0:
		return fmt.Errorf("%w; the option TimeLayouts has %q", err, s.TimeLayouts)
	case errors.Is(err, errTimeRange):
		return err
	}
	return fmt.Errorf("%w; another spelling needs the option TimeLayouts", err)
}

func parseBool(field reflect.Value, text string) error {
	switch strings.ToLower(text) {
	case "1", "t", "true", "y", "yes":
		field.SetBool(true)
	case "0", "f", "false", "n", "no":
	default:
		return fmt.Errorf("%.80q is not true, false, yes, no, 1 or 0; another spelling needs a type with UnmarshalText", text)
	}
	return nil
}

func (s Spelling) parseInteger(field reflect.Value, text string) error {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && setInteger(field, n, false) {
		return nil
	}
	plain := s.plain(text)
	if s.DecimalMark == 0 && isGroupedByPoint(text) {
		return errAmbiguous(text)
	}
	// A spreadsheet's 1.23457E+11 has lost digits.
	if !strings.ContainsAny(plain, "eE") && setWhole(field, plain) {
		return nil
	}
	return s.errNumber(text, field.Type())
}

// setWhole reports whether text is a whole number that fits, such as 3, 3.0 or 3e2.
func setWhole(field reflect.Value, text string) bool {
	const maxUint64Digits = 20
	v, ok := parseDecimal(text, maxUint64Digits, 0)
	if v.Big != nil {
		return v.Big.IsUint64() && setInteger(field, int64(v.Big.Uint64()), true)
	}
	return ok && setInteger(field, v.Int, false)
}

func (s Spelling) parseFloat(field reflect.Value, text string) error {
	if s.DecimalMark == 0 && s.MayGroupByPoints && isGroupedByPoint(text) {
		return errAmbiguous(text)
	}
	err := setFloat(field, s.plain(text), "a string or big.Rat")
	if errors.Is(err, strconv.ErrSyntax) {
		return s.errNumber(text, field.Type())
	}
	return err
}

// parseDecimalFloat is [strconv.ParseFloat] without the spellings that are Go's own, such as 1_000 and 0x1p4.
func parseDecimalFloat(text string, bits int) (float64, error) {
	for i := range len(text) {
		if c := text[i]; c == '_' || c == 'x' || c == 'X' {
			return 0, strconv.ErrSyntax
		}
	}
	return strconv.ParseFloat(text, bits)
}

// setFloat takes the nearest float to a fraction, unless that is zero. A whole number must
// keep its digits. anyNumber names the types that hold every number of the file's format.
func setFloat(field reflect.Value, text, anyNumber string) error {
	bits := field.Type().Bits()
	n, err := parseDecimalFloat(text, bits)
	if errors.Is(err, strconv.ErrSyntax) {
		return err
	}
	field.SetFloat(n)
	var loss string
	switch {
	case err != nil:
		loss = "holds no number so large"
	case n == 0 && !isZeroText(text):
		loss = "would make it 0"
	case isRoundedWhole(text, n, bits):
		loss = "would round it"
		if _, err := strconv.ParseInt(text, 10, 64); err == nil {
			anyNumber = "int64"
		}
	default:
		return nil
	}
	return fmt.Errorf("%.80s does not fit %s, which %s: use %s", text, field.Type(), loss, anyNumber)
}

// isZeroText reports whether a number has only zeros before its exponent.
func isZeroText(number string) bool {
	rest := strings.TrimLeft(number, "+-0.")
	return rest == "" || rest[0] == 'e' || rest[0] == 'E'
}

// isRoundedWhole reports whether text is a whole number that n, its nearest float, does not stand for.
func isRoundedWhole(text string, n float64, bits int) bool {
	const alwaysExact = 1 << 24
	size := max(n, -n)
	_, digits := cutSign(text)
	if size < alwaysExact || !isDigits(digits) {
		return false
	}
	// Programs print a large float in full, or as its shortest digits and then zeros.
	digits = strings.TrimLeft(digits, "0")
	return digits != strconv.FormatFloat(size, 'f', -1, bits) && digits != strconv.FormatFloat(size, 'f', 0, bits)
}

// isGroupedByPoint reports whether text, such as 12.500, is a whole number in some countries.
func isGroupedByPoint(text string) bool {
	_, text = cutSign(text)
	whole, rest, _ := strings.Cut(text, ".")
	return len(rest) == 3 && len(whole) <= 3 && isDigits(whole) && isDigits(rest) && whole[0] != '0'
}

func errAmbiguous(text string) error {
	return fmt.Errorf("%q is ambiguous, since its point may group thousands: set the option DecimalMark to '.' or ','", text)
}

func (s Spelling) errNumber(text string, t reflect.Type) error {
	if s.isNumber(text) && strings.ContainsAny(text, "eE") && setWhole(reflect.New(t).Elem(), s.plain(text)) {
		return fmt.Errorf("%.80q may have been rounded, so it is not read as %s: save the column with all its digits", text, t)
	} else if s.isNumber(text) {
		return fmt.Errorf("%.80q does not fit %s", text, t)
	}
	if s.DecimalMark == 0 && (Spelling{DecimalMark: '.'}.isNumber(text) || Spelling{DecimalMark: ','}.isNumber(text)) {
		return fmt.Errorf("%.80q is not a plain %s: set the option DecimalMark to '.' or ','", text, t)
	}
	return fmt.Errorf("%.80q is not a plain %s; a null marker needs the option Nulls, and another spelling a type with UnmarshalText",
		text, t)
}

func (s Spelling) isNumber(text string) bool {
	_, err := parseDecimalFloat(s.plain(text), 64)
	return !errors.Is(err, strconv.ErrSyntax)
}

// plain rewrites a number with a point and no groups, if the decimal mark is known.
// It returns "" if the groups are not of three digits.
func (s Spelling) plain(text string) string {
	if s.DecimalMark == 0 {
		return text
	}
	const groupMarks = ".,' \u2019\u00a0\u202f"
	whole, fraction, hasMark := strings.Cut(text, string(s.DecimalMark))
	if strings.ContainsAny(whole, groupMarks) {
		sign, digits := cutSign(whole)
		groups := strings.FieldsFunc(digits, func(r rune) bool { return strings.ContainsRune(groupMarks, r) })
		if len(groups) < 2 || len(groups[0]) > 3 || digits[0] < '1' || digits[0] > '9' ||
			slices.ContainsFunc(groups[1:], func(group string) bool { return len(group) != 3 || !isDigits(group) }) {
			return ""
		}
		whole = sign + strings.Join(groups, "")
	}
	if hasMark {
		return whole + "." + fraction
	}
	return whole
}
