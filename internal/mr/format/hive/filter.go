package hive

import (
	"fmt"
	"maps"
	"math/big"
	"path"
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
	dateSyntax      = lazy.Regexp(`^\d{4}-\d+(-\d+)?`)
	numberSyntax    = lazy.Regexp(`^-?\d+(\.\d+)?$`)
)

// ParseFilter reads conditions such as "day>=2026-01-01" and "country=NZ,AU".
func ParseFilter(conditions []string) (filter Filter, _ error) {
	for _, text := range conditions {
		parts := conditionSyntax().FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("--partition %q: want a key, one of = != < <= > >=, and a value", text)
		}
		if strings.ContainsAny(parts[3], "<>=") {
			return nil, fmt.Errorf("--partition %q: give each condition a --partition of its own, and alternatives as in key=a,b; "+
				"in a value, < = > are written %%3C %%3D %%3E", text)
		}
		c := condition{text: text, key: table.Fold(unescape(parts[1])), operator: parts[2]}
		for value := range strings.SplitSeq(parts[3], ",") {
			value = strings.TrimSpace(value)
			if strings.IndexAny(value, `'"`) == 0 {
				return nil, fmt.Errorf("--partition %q: write the value without quotes, as in %s%s%s",
					text, parts[1], parts[2], strings.Trim(value, `'"`))
			}
			c.values = append(c.values, constant("", value))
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
			return fmt.Errorf("no input file is in a key=value folder that matches --partition %q, and any other conditions%s",
				c.text, keysOf(files))
		}
	}
	return nil
}

func keysOf(files []string) string {
	keys := map[string]bool{}
	for _, file := range files {
		for _, column := range Columns(file) {
			keys[column.Name] = true
		}
	}
	if len(keys) == 0 {
		return ""
	}
	return fmt.Sprintf("; the folders have the keys %q", slices.Sorted(maps.Keys(keys)))
}

// CheckPaths refuses a condition that cannot be meant for these files and folders, which end in a slash.
// It also refuses a file that is in a table with the condition's key, but in no folder of it.
func (f Filter) CheckPaths(paths []string) error {
	for _, c := range f {
		tables := map[string]bool{}
		var lacking []string
		for _, name := range paths {
			columns := Columns(name)
			if i := slices.IndexFunc(columns, c.isAbout); i >= 0 {
				tables[tableOf(name)] = true
				if err := c.checkSpelling(columns[i]); err != nil {
					return err
				}
			} else if !strings.HasSuffix(name, "/") && f.Keeps(name) {
				lacking = append(lacking, name)
			}
		}
		for _, name := range lacking {
			if tables[tableOf(name)] {
				return fmt.Errorf("--partition %q cannot choose among the rows of %s, which is in no folder of that key: move it into one",
					c.text, name)
			}
		}
	}
	return nil
}

// tableOf returns the nearest folder above a file that is not key=value.
func tableOf(file string) string {
	dir := path.Dir(file)
	for IsFolder(path.Base(dir)) {
		dir = path.Dir(dir)
	}
	return dir
}

// checkSpelling refuses to compare a date with one that is written another way, since they compare as text.
func (c condition) checkSpelling(column table.Constant) error {
	startsWithDigit := func(text string) bool { return strings.IndexAny(text, "0123456789") == 0 }
	folder := dateShape(column.Text)
	for _, value := range c.values {
		if column.Null || value.Null || folder == dateShape(value.Text) || !startsWithDigit(column.Text) {
			continue
		}
		if ordered := c.operator != "=" && c.operator != "!="; ordered || folder == "0000-00-00" && startsWithDigit(value.Text) {
			return fmt.Errorf("--partition %q: dates compare as text, so spell the value as the folders do, as in %s%s%s",
				c.text, column.Name, c.operator, column.Text)
		}
	}
	return nil
}

// dateShape turns "2026-1-31 15:04" into "0000-0-00", and what starts with no date into "".
func dateShape(text string) string {
	return strings.Map(func(r rune) rune { return min(r, '0') }, dateSyntax().FindString(text))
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
