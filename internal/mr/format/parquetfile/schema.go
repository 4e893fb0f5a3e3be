package parquetfile

import (
	"cmp"
	"fmt"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// A node is a part of a file's schema, with the levels at which it shows in the
// columns below it.
type node struct {
	typ *table.Type
	// defined is the least definition level at which the value is not null. A list or
	// map has elements from one more.
	defined byte
	// depth counts the lists and maps around the value. A list's own elements repeat
	// at one more.
	depth    byte
	children []*node
	// leaf is the column of a scalar, or the first that is below another value.
	leaf *parquet.Column
}

// A schemaReader finds the lists and maps in a file's schema, in any of the layouts
// that the format's rules for backward compatibility allow.
type schemaReader struct {
	elements map[*parquet.Column]*format.SchemaElement
	// byArrow says that an INT64 may be a duration, whose unit only Arrow's own schema has.
	byArrow bool
}

func readSchema(file *parquet.File) *node {
	r := schemaReader{elements: map[*parquet.Column]*format.SchemaElement{}}
	_, r.byArrow = file.Lookup("ARROW:schema")
	var index func(*parquet.Column)
	index = func(c *parquet.Column) {
		r.elements[c] = &file.Metadata().Schema[len(r.elements)]
		for _, child := range c.Columns() {
			index(child)
		}
	}
	index(file.Root())
	return r.group(file.Root())
}

func newNode(c *parquet.Column, typ *table.Type, children ...*node) *node {
	n := &node{typ: typ, defined: byte(c.MaxDefinitionLevel()), depth: byte(c.MaxRepetitionLevel()), children: children}
	for _, child := range children {
		typ.Fields = append(typ.Fields, child.typ)
		n.leaf = cmp.Or(n.leaf, child.leaf)
	}
	return n
}

// field reads a column with its repetition. One that is repeated is a list.
func (r schemaReader) field(c *parquet.Column) *node {
	n := r.value(c)
	if c.Repeated() {
		n = newNode(c, &table.Type{Kind: table.List}, n)
		n.defined--
		n.depth--
	}
	n.typ.Name, n.typ.Nullable = c.Name(), c.Optional()
	return n
}

// value reads a column as if it were required.
func (r schemaReader) value(c *parquet.Column) *node {
	if c.Leaf() {
		n := newNode(c, r.scalar(c))
		n.leaf = c
		return n
	}
	element := r.elements[c]
	converted := func(t deprecated.ConvertedType) bool {
		return element.ConvertedType.Valid && element.ConvertedType.V == t
	}
	_, isList := element.LogicalType.Value.(*format.ListType)
	_, isMap := element.LogicalType.Value.(*format.MapType)
	isList, isMap = isList || converted(deprecated.List), isMap || converted(deprecated.Map) || converted(deprecated.MapKeyValue)
	if !isList && !isMap || len(c.Columns()) != 1 || !c.Columns()[0].Repeated() {
		n := r.group(c)
		if _, ok := element.LogicalType.Value.(*format.VariantType); ok {
			n.typ = &table.Type{Kind: table.Unsupported, Description: "VARIANT"}
		}
		return n
	}
	repeated := c.Columns()[0]
	inner := repeated.Columns()
	switch {
	case isMap && len(inner) == 2:
		entry := r.group(repeated)
		entry.typ.Fields[0].Name, entry.typ.Fields[1].Name = "key", "value"
		return newNode(c, &table.Type{Kind: table.Map}, entry)
	case len(inner) != 1 || inner[0].Repeated() || repeated.Name() == "array" || repeated.Name() == c.Name()+"_tuple":
		// In the layouts of two levels, what is repeated is the element itself.
		return newNode(c, &table.Type{Kind: table.List}, r.value(repeated))
	}
	return newNode(c, &table.Type{Kind: table.List}, r.field(inner[0]))
}

func (r schemaReader) group(c *parquet.Column) *node {
	var fields []*node
	for _, child := range c.Columns() {
		// A group with no columns below it holds nothing.
		if field := r.field(child); field.leaf != nil {
			fields = append(fields, field)
		} else {
			fields = append(fields, &node{typ: &table.Type{Kind: table.Null, Name: child.Name(), Nullable: true}})
		}
	}
	return newNode(c, &table.Type{Kind: table.Struct}, fields...)
}

func (r schemaReader) scalar(c *parquet.Column) *table.Type {
	var logical format.LogicalTypeValue
	if annotation := c.Type().LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch t := logical.(type) {
	case *format.NullType:
		return &table.Type{Kind: table.Null}
	case *format.StringType, *format.EnumType, *format.JsonType:
		return &table.Type{Kind: table.String}
	case *format.UUIDType:
		return &table.Type{Kind: table.UUID}
	case *format.DateType:
		return &table.Type{Kind: table.Date}
	case *format.Float16Type:
		return &table.Type{Kind: table.Float, Bits: 16}
	case *format.TimeType:
		return &table.Type{Kind: table.Time, Unit: unitOf(t.Unit), Local: !t.IsAdjustedToUTC}
	case *format.TimestampType:
		return &table.Type{Kind: table.Timestamp, Unit: unitOf(t.Unit), Local: !t.IsAdjustedToUTC}
	case *format.DecimalType:
		if !table.ValidDecimal(int(t.Precision), int(t.Scale)) {
			return &table.Type{Kind: table.Unsupported, Description: t.String()}
		}
		return &table.Type{Kind: table.Decimal, Precision: int(t.Precision), Scale: int(t.Scale)}
	case *format.IntType:
		if !t.IsSigned {
			return &table.Type{Kind: table.Uint, Bits: int(t.BitWidth)}
		}
		return &table.Type{Kind: table.Int, Bits: int(t.BitWidth), UnknownUnit: r.byArrow}
	}
	// The library drops an annotation that it cannot apply, and the bare value would mislead.
	switch stated := r.elements[c].LogicalType; stated.Value.(type) {
	case *format.DateType, *format.TimeType, *format.TimestampType, *format.DecimalType:
		return &table.Type{Kind: table.Unsupported, Description: fmt.Sprintf("%s in %s", &stated, c.Type())}
	}
	switch c.Type().Kind() {
	case parquet.Boolean:
		return &table.Type{Kind: table.Bool}
	case parquet.Int32, parquet.Int64:
		return &table.Type{Kind: table.Int, Bits: c.Type().Length(), UnknownUnit: r.byArrow}
	case parquet.Float, parquet.Double:
		return &table.Type{Kind: table.Float, Bits: c.Type().Length()}
	case parquet.Int96:
		return &table.Type{Kind: table.Timestamp, Unit: time.Second}
	default:
		return &table.Type{Kind: table.Bytes}
	}
}

func unitOf(unit format.TimeUnit) time.Duration {
	if unit.Value == nil {
		return time.Nanosecond
	}
	return unit.Value.Duration()
}
