// Package table moves the values of tables between files, Go structs and JSON. A
// value arrives unchanged, or an error names its column.
//
// A format describes its rows with a [Type] and hands out their values through a
// [Source]. A consumer walks the Type once, opens the fields that it wants, and
// builds a function for each. Rows then pass through those functions:
//
//	Parquet, Avro ──▶ Source ──▶ Read (structs), ReadJSON
//	Go values ──────▶ Source ──▶ Parquet
//
// Parquet's flat columns of common types skip those calls: see [VectorSource] and [Direct].
//
// CSV and JSON have no types of their own, so their text is parsed as the field's
// type demands: see [Spelling] and [JSONDecoder]. All formats share [Columns].
package table

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"
	"time"
)

// A Kind is a class of types.
type Kind uint8

// The kinds. Those before List are scalars.
const (
	Null Kind = iota // a column that holds nothing else
	Bool
	Int
	Uint
	Float
	Decimal
	String
	Bytes
	UUID
	Date
	Time // of day
	Timestamp
	List
	Map
	Struct
	Unsupported
)

// A Type describes a column, or a part of one.
type Type struct {
	Kind     Kind
	Nullable bool
	// Name is that of a struct's field.
	Name string
	// Fields has a Struct's fields, a List's element, or a Map's entry, which is a
	// Struct of key and value.
	Fields []*Type

	// Bits is the width of an Int, Uint or Float, and Size the length of Bytes, if fixed.
	Bits, Size       int
	Precision, Scale int
	// Unit is what a Time or Timestamp counts. A Local one is a clock's reading in no zone.
	Unit  time.Duration
	Local bool
	// UnknownUnit marks an Int that may be a duration in a unit of its writer's choice.
	UnknownUnit bool
	// Description says what an Unsupported type is.
	Description string
	// Options are those of a Go field's tag, for the format that writes it.
	Options []string
}

// A Value is a scalar of some [Type].
type Value struct {
	// Int is a Bool as 0 or 1, an Int, the bits of a Uint, a Decimal without its
	// point, a Date in days since 1970, or a Time or Timestamp in its Unit.
	Int int64
	// Nanos is added to a Timestamp.
	Nanos int64
	Float float64
	// Text is a String, Bytes, or the 16 bytes of a UUID.
	Text string
	// Big takes the place of Int for a Decimal that needs more than 64 bits.
	Big *big.Int
}

// A Source hands out the values of a column, or of a part of one, in order.
//
// For each Struct that is not null, the consumer calls Next once on each field
// that it opened. For each List or Map that is not null, it calls More and then
// the element's Next, until More returns false. The row {id: 7, tags: ["a"]} is:
//
//	row.Next, id.Next (7), tags.Next, tags.More (true), element.Next ("a"), tags.More (false)
type Source interface {
	Type() *Type
	// Open returns the source of Type().Fields[i]. It is called before the first
	// Next, and a field that is never opened need not be read.
	Open(i int) Source
	// Next returns the next value, which lasts until the next call, or nil for a
	// null. Only a scalar's has content.
	Next() (*Value, error)
	More() (bool, error)
}

// Rows is the Source of a file's rows. Next returns io.EOF after the last.
type Rows interface {
	Source
	// Offset is where the row's group or block starts in the file.
	Offset() int64
	// Position names the row for a message, as in "row 12".
	Position() string
}

func (t *Type) isScalar() bool { return t.Kind < List }

var unitNames = map[time.Duration]string{time.Millisecond: "ms", time.Microsecond: "us", time.Nanosecond: "ns"}

// String spells the type as a schema does.
func (t *Type) String() string {
	switch t.Kind {
	case Int:
		return fmt.Sprint("int", t.Bits)
	case Uint:
		return fmt.Sprint("uint", t.Bits)
	case Float:
		return fmt.Sprint("float", t.Bits)
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case List:
		return fmt.Sprintf("array<%s>", t.Fields[0])
	case Map:
		return fmt.Sprintf("map<%s,%s>", t.Fields[0].Fields[0], t.Fields[0].Fields[1])
	case Struct:
		var fields []string
		for _, field := range t.Fields {
			fields = append(fields, field.Name+":"+field.String())
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	case Unsupported:
		return t.Description
	}
	name := [...]string{
		Null: "null", Bool: "boolean", String: "string", Bytes: "binary", UUID: "uuid", Date: "date", Time: "time", Timestamp: "timestamp",
	}[t.Kind]
	if t.Kind == Timestamp && t.Local {
		name += "_ntz"
	}
	if unit, ok := unitNames[t.Unit]; ok {
		name += "(" + unit + ")"
	}
	return name
}

// goField names a Go field that holds every value of the type.
func (t *Type) goField() string {
	switch t.Kind {
	case Int, Uint, Float:
		return strings.Replace(t.String(), "float16", "float32", 1)
	case Decimal:
		if t.Precision > maxInt64Digits {
			return "string or big.Rat"
		}
		return fmt.Sprintf("string, big.Rat, or int64 with the tag decimal(%d:%d)", t.Scale, t.Precision)
	}
	return cmp.Or(map[Kind]string{
		Bool: "bool", Bytes: "[]byte", Date: "time.Time", Timestamp: "time.Time", Time: "time.Duration",
		List: "slice", Map: "map", Struct: "struct",
	}[t.Kind], "string")
}

// Names lists those of a Struct's fields.
func (t *Type) Names() []string {
	names := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		names[i] = field.Name
	}
	return names
}
