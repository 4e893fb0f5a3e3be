package configfile

import (
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/base/units"
)

// decode fills config from a file's only document.
func decode[Config any](text string, config *Config) error {
	tokens := lexer.Tokenize(text)
	for _, t := range tokens {
		keepSpelling(t)
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return locate(err, text, tokens)
	}
	documents := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.NullType || d.Body.Type() == ast.DirectiveType
	})
	switch {
	case len(documents) == 0:
		return errors.New("the file is empty")
	case len(documents) > 1:
		return errors.New("the file has a second document, after a line of ---; join the two")
	}
	for _, mapping := range ast.Filter(ast.MappingType, documents[0].Body) {
		putMergesFirst(mapping.(*ast.MappingNode))
	}
	// The parser has refused keys that are written twice, so what repeats now has been merged in.
	err = yaml.NodeToValue(documents[0].Body, config, yaml.Strict(), yaml.AllowDuplicateMapKey(),
		textual[units.Bytes](), textual[units.CPUs](), textual[slog.Level](),
		scalar("a whole number", strconv.Atoi),
		scalar("a whole number from 0 up", parseCount),
		scalar("a number", parseNumber),
		scalar("true or false", parseSwitch),
		scalar("a duration such as 30s", time.ParseDuration))
	return locate(err, text, tokens)
}

var lineBreak = lazy.Regexp(`[ \t]*\n[ \t]*`)

// keepSpelling makes an unquoted value the text that was written, so that the
// field's type decides what it means. Otherwise the version 1.10 would become
// "1.1", and the library would drop a tab within a command.
func keepSpelling(t *token.Token) {
	switch t.Type {
	case token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType,
		token.FloatType, token.InfinityType, token.NanType, token.BoolType:
		t.Type = token.StringType
	default:
	}
	written := lineBreak().ReplaceAllString(strings.Trim(t.Origin, " \t\n"), " ")
	if t.Type == token.StringType && strings.ReplaceAll(written, "\t", "") == t.Value {
		t.Value = written
	}
}

// putMergesFirst orders a mapping for the library, in which the last of equal keys
// wins: "x: 1, <<: [*a, *b]" becomes "<<: *b, <<: *a, x: 1".
func putMergesFirst(mapping *ast.MappingNode) {
	var merges, own []*ast.MappingValueNode
	for _, entry := range mapping.Values {
		switch list, isList := entry.Value.(*ast.SequenceNode); {
		case !entry.Key.IsMergeKey():
			own = append(own, entry)
		case isList:
			for _, merged := range slices.Backward(list.Values) {
				merges = append(merges, ast.MappingValue(entry.Start, entry.Key, merged))
			}
		default:
			merges = append(merges, entry)
		}
	}
	mapping.Values = slices.Concat(merges, own)
}

// A valueError is a value that does not suit its field.
type valueError struct{ want, found string }

func (e *valueError) Error() string {
	return fmt.Sprintf("expected %s, but found %.40q", e.want, e.found)
}

// scalar reads all fields of one type with parse, whether or not the value is
// quoted. The library by itself would cut 2.7 down to 2.
func scalar[T any](want string, parse func(string) (T, error)) yaml.DecodeOption {
	return yaml.CustomUnmarshaler(func(field *T, source []byte) (err error) {
		text := unquoted(source)
		if *field, err = parse(text); err != nil {
			return &valueError{want, text}
		}
		return nil
	})
}

// textual lets a type say why a list or a mapping does not suit it, which the library does not.
func textual[T any, P interface {
	*T
	encoding.TextUnmarshaler
}]() yaml.DecodeOption {
	return yaml.CustomUnmarshaler(func(field *T, source []byte) error { return P(field).UnmarshalText([]byte(unquoted(source))) })
}

func unquoted(source []byte) string { return strings.Trim(string(source), " \t\n\"'") }

func parseCount(text string) (uint32, error) {
	n, err := strconv.ParseUint(text, 10, 32)
	return uint32(n), err
}

func parseNumber(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if math.IsNaN(x) {
		return 0, strconv.ErrSyntax
	}
	return x, err
}

// parseSwitch also takes the words of YAML 1.1.
func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, nil
	case "false", "no", "n", "off":
		return false, nil
	}
	return false, strconv.ErrSyntax
}

// locate adds the line at fault to an error. The line is quoted, so that tabs and
// no-break spaces show, and its neighbours are left out, since they may be secret.
func locate(err error, text string, tokens token.Tokens) error {
	var at *token.Token
	if bad, ok := errors.AsType[*valueError](err); ok {
		// The library does not say where a value was, so only one that is unique is found.
		if same := slices.DeleteFunc(slices.Clone(tokens), func(t *token.Token) bool { return t.Value != bad.found }); len(same) == 1 {
			at = same[0]
		}
	} else if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		at, err = mismatch.Token, errors.New("expected a single value")
	} else if known, ok := errors.AsType[yaml.Error](err); ok {
		at, err = known.GetToken(), errors.New(known.GetMessage())
	}
	if at == nil {
		return err
	}
	lines := strings.Split(text, "\n")
	number := min(max(at.Position.Line, 1), len(lines))
	return fmt.Errorf("line %d: %w, in %.80q", number, err, lines[number-1])
}
