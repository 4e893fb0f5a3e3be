package hive

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/mr/format/table"
)

// A Filter is conditions that must all hold.
type Filter []condition

type condition struct {
	text, key, operator string
	values              []table.Constant
}

var (
	conditionSyntax = lazy.Regexp(`^\s*([^=!<>]*[^=!<>\s])\s*(!=|<=|>=|=|<|>)\s*([^=<>\s].*?)\s*$`)
	numberSyntax    = lazy.Regexp(`^-?\d+(\.\d+)?$`)
)

// ParseFilter reads conditions such as "day>=2026-01-01" and "country=NZ,AU".
func ParseFilter(conditions []string) (filter Filter, _ error) {
	for _, text := range conditions {
		parts := conditionSyntax().FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("--partition %q: want a key, one of = != < <= > >=, and a value", text)
		}
		c := condition{text: text, key: table.Fold(unescape(parts[1])), operator: parts[2]}
		for value := range strings.SplitSeq(parts[3], ",") {
			c.values = append(c.values, constant("", strings.TrimSpace(value)))
		}
		if c.operator != "=" && c.operator != "!=" && (len(c.values) > 1 || c.values[0].Null) {
			return nil, fmt.Errorf("--partition %q: only = and != take a list or a null; a comma in a value is written %%2C", text)
		}
		filter = append(filter, c)
	}
	return filter, nil
}

// Keeps reports whether the folders in a file's path pass. A condition whose key
// none of them has does not apply, so a job's other inputs are read whole.
func (f Filter) Keeps(file string) bool {
	if len(f) == 0 {
		return true
	}
	for _, column := range Columns(file) {
		if slices.ContainsFunc(f, func(c condition) bool { return c.isAbout(column) && !c.holds(column) }) {
			return false
		}
	}
	return true
}

// CheckUsed fails if a condition has chosen none of the files that were kept.
func (f Filter) CheckUsed(files []string) error {
	for _, c := range f {
		if !slices.ContainsFunc(files, func(file string) bool { return slices.ContainsFunc(Columns(file), c.isAbout) }) {
			return fmt.Errorf("no input file is in a key=value folder that matches --partition %q, and any other conditions", c.text)
		}
	}
	return nil
}

func (c condition) isAbout(column table.Constant) bool { return table.Fold(column.Name) == c.key }

func (c condition) holds(column table.Constant) bool {
	if c.operator == "=" || c.operator == "!=" {
		equal := func(value table.Constant) bool {
			return value.Null == column.Null && compare(column.Text, value.Text) == 0
		}
		return slices.ContainsFunc(c.values, equal) == (c.operator == "=")
	}
	order := compare(column.Text, c.values[0].Text)
	return !column.Null && strings.IndexByte(c.operator, "<=>"[order+1]) >= 0
}

// compare orders two numbers by value, so month=9 comes before month=10, and all else as text.
func compare(a, b string) int {
	if !numberSyntax().MatchString(a) || !numberSyntax().MatchString(b) {
		return strings.Compare(a, b)
	}
	x, _ := new(big.Rat).SetString(a)
	y, _ := new(big.Rat).SetString(b)
	return x.Cmp(y)
}
