package table

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A Column is a field of a Go struct, under the name that it has in files.
type Column struct {
	Name string
	Type reflect.Type
	Tag  Tag

	index []int
	named bool // by its tag
	// fields has the names of all the struct's columns.
	fields []string
}

// Columns lists a struct's exported fields, with those of embedded structs. key
// is that of the format's tags, such as "csv". As in Go, a field hides those of
// its name that are embedded more deeply.
func Columns(t reflect.Type, key string) ([]Column, error) {
	all, err := appendColumns(nil, t, key, nil, "", []reflect.Type{t})
	if err != nil {
		return nil, err
	}
	rank := func(c Column) int {
		if c.named {
			return 2 * len(c.index)
		}
		return 2*len(c.index) + 1
	}
	best := map[string]int{}
	for _, c := range all {
		best[c.Name] = min(rank(c), cmp.Or(best[c.Name], rank(c)))
	}
	columns := slices.DeleteFunc(all, func(c Column) bool { return rank(c) > best[c.Name] })
	for _, c := range columns {
		if best[c.Name] == 0 {
			return nil, fmt.Errorf("%s has two fields for the column %q", t, c.Name)
		}
		best[c.Name] = 0
	}
	fields := make([]string, len(columns))
	for i := range columns {
		fields[i], columns[i].fields = columns[i].Name, fields
	}
	return columns, nil
}

// RowColumns is [Columns] for a type that is to be a whole row.
func RowColumns(t reflect.Type, key string) ([]Column, error) {
	if t.Kind() == reflect.Struct {
		if columns, err := Columns(t, key); err != nil || len(columns) > 0 {
			return columns, err
		}
	}
	return nil, fmt.Errorf("a row must be a struct with exported fields, which %s is not", t)
}

func appendColumns(columns []Column, t reflect.Type, key string, index []int, prefix string, outer []reflect.Type) ([]Column, error) {
	for field := range t.Fields() {
		if field.Tag.Get(key) == "-" || !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
			continue
		}
		name, tag, err := parseTag(field, key)
		if err != nil {
			return nil, fmt.Errorf("field %s of %s: %w", field.Name, t, err)
		}
		path, inner := slices.Concat(index, field.Index), pointee(field.Type)
		flattened := field.Anonymous && name == "" && inner != timeType || key == "csv" && tag.has("inline")
		switch {
		case inner.Kind() != reflect.Struct || !flattened:
			column := Column{Name: prefix + cmp.Or(name, field.Name), Type: field.Type, Tag: tag, index: path, named: name != ""}
			columns = append(columns, column)
		case !slices.Contains(outer, inner):
			if columns, err = appendColumns(columns, inner, key, path, prefix+name, append(outer, inner)); err != nil {
				return nil, err
			}
		}
	}
	return columns, nil
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// field returns the column's field in a struct, and makes the embedded structs that it is in.
func (c *Column) field(row reflect.Value) reflect.Value {
	row = row.Field(c.index[0])
	for _, i := range c.index[1:] {
		row = allocated(row).Field(i)
	}
	return row
}

// TakesEmpty reports whether an empty cell fits the column's field, whatever methods that has.
func (c *Column) TakesEmpty() bool {
	return c.Tag.optional || c.Type.Kind() == reflect.Pointer || isVerbatim(c.Type)
}

// PointsToText reports whether the column's field in a row is a pointer to text, and is not nil.
func (c *Column) PointsToText(row reflect.Value) bool {
	if c.Type.Kind() != reflect.Pointer || !isVerbatim(pointee(c.Type)) {
		return false
	}
	field, _ := row.FieldByIndexErr(c.index)
	for field.Kind() == reflect.Pointer {
		field = field.Elem()
	}
	return field.IsValid()
}

// allocated follows pointers, and makes what a nil one should point to.
func allocated(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	return v
}

// Fold makes "Unit price", "unit_price" and "UnitPrice" one name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || r == '\ufeff' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// likeness is greater for the better match, and zero for none.
func likeness(name, column string) int {
	switch {
	case name == column:
		return 3
	case strings.EqualFold(name, column):
		return 2
	case Fold(name) == Fold(column):
		return 1
	}
	return 0
}

// Find returns the position of a column among a file's names, or -1. It takes the
// exact name, or else one in another case, or else one with the same [Fold].
// A name that is a better match for another of the wanted columns is not this one's.
func Find(names []string, column string, wanted ...string) (int, error) {
	found, best, tied := -1, 0, false
	for i, name := range names {
		like := likeness(name, column)
		if like > 0 && slices.ContainsFunc(wanted, func(other string) bool { return likeness(name, other) > like }) {
			continue
		}
		if like > best {
			found, best, tied = i, like, false
		} else if like == best && like > 0 {
			tied = true
		}
	}
	if tied {
		return -1, Invalidf("the file has the column %q twice, or under two spellings of which neither is the field's", column)
	}
	return found, nil
}

// A Constant is a column with one value for a whole file, which is given outside
// the file. It fills a row's field if the file has no column for that.
type Constant struct {
	Name, Text string
	Null       bool
	// Quoted text is no null marker.
	Quoted bool
}

// Fill returns what sets the column's field in a row to its constant, or nil if it has none.
// A constant that does not fit fails only there, since the file may have the column itself.
//
// It is read as a cell of CSV. A format with no options has no spelling, and there NULL is a null, as DuckDB writes it.
func (c *Column) Fill(constants []Constant, spelling *Spelling) func(row reflect.Value) error {
	var names []string
	for _, constant := range constants {
		names = append(names, constant.Name)
	}
	i, err := Find(names, c.Name, c.fields...)
	if err != nil {
		return func(reflect.Value) error { return err }
	} else if i < 0 {
		return nil
	}
	text, quoted := constants[i].Text, constants[i].Quoted
	if constants[i].Null || spelling == nil && text == "NULL" && !quoted {
		if !takesNull(c.Type, c.Tag) {
			err = inColumn(c.Name, errNull(c.Type))
		}
		return func(reflect.Value) error { return err }
	}
	parse, err := cmp.Or(spelling, &Spelling{}).cellParser(c)
	if err != nil {
		return func(reflect.Value) error { return err }
	}
	if !isPlain(c.Type) {
		// Each row gets a value of its own, since the job may change what a field refers to.
		return func(row reflect.Value) error { return parse(c.field(row), text, quoted) }
	}
	value := reflect.New(c.Type).Elem()
	err = parse(value, text, quoted)
	return func(row reflect.Value) error {
		c.field(row).Set(value)
		return err
	}
}
