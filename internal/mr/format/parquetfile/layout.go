package parquetfile

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// schemaOf lays rows out as the library would for the same tags, and turns its
// panic over an option into an error.
func schemaOf(row *table.Type) (_ *parquet.Schema, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = table.Invalidf("the rows cannot be written as Parquet: %v", problem)
		}
	}()
	return parquet.NewSchema("row", nodeOf(row, false)), nil
}

// An orderedGroup keeps its fields in order, which a [parquet.Group] sorts by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func nodeOf(t *table.Type, inStruct bool) (n parquet.Node) {
	switch t.Kind {
	case table.Struct:
		group := orderedGroup{Group: parquet.Group{}}
		for _, field := range t.Fields {
			group.Group[field.Name] = nodeOf(field, true)
			group.fields = append(group.fields, parquet.Group{field.Name: group.Group[field.Name]}.Fields()[0])
		}
		n = group
	case table.Map:
		n = parquet.Map(nodeOf(t.Fields[0].Fields[0], false), nodeOf(t.Fields[0].Fields[1], false))
	case table.List:
		// The short layout has the same levels, but no room for nulls or for lists of lists.
		element := t.Fields[0]
		short := inStruct && !t.Nullable && !element.Nullable && element.Kind != table.List && element.Kind != table.Map
		if short && !slices.Contains(t.Options, "list") {
			n = parquet.Repeated(nodeOf(element, false))
		} else {
			n = parquet.List(nodeOf(element, false))
		}
	default:
		n = withOptions(leafOf(t), t)
	}
	if t.Nullable {
		n = parquet.Optional(n)
	}
	for _, option := range t.Options {
		if id, ok := strings.CutPrefix(option, "id("); ok {
			number, err := strconv.Atoi(strings.TrimSuffix(id, ")"))
			if err != nil {
				panic(fmt.Sprintf("the option %q needs a number", option))
			}
			n = parquet.FieldID(n, number)
		}
	}
	return n
}

func leafOf(t *table.Type) parquet.Node {
	unit := map[time.Duration]parquet.TimeUnit{
		time.Millisecond: parquet.Millisecond, time.Microsecond: parquet.Microsecond, time.Nanosecond: parquet.Nanosecond,
	}[t.Unit]
	switch {
	case t.Kind == table.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case t.Kind == table.Int:
		return parquet.Int(t.Bits)
	case t.Kind == table.Uint:
		return parquet.Uint(t.Bits)
	case t.Kind == table.Float && t.Bits == 32:
		return parquet.Leaf(parquet.FloatType)
	case t.Kind == table.Float:
		return parquet.Leaf(parquet.DoubleType)
	case t.Kind == table.Decimal && t.Precision <= 9:
		return parquet.Decimal(t.Scale, t.Precision, parquet.Int32Type)
	case t.Kind == table.Decimal && t.Precision <= 18:
		return parquet.Decimal(t.Scale, t.Precision, parquet.Int64Type)
	case t.Kind == table.Decimal:
		return parquet.Decimal(t.Scale, t.Precision, parquet.FixedLenByteArrayType(t.DecimalSize()))
	case t.Kind == table.String:
		return parquet.String()
	case t.Kind == table.UUID:
		return parquet.UUID()
	case t.Kind == table.Date:
		return parquet.Date()
	case t.Kind == table.Time:
		return parquet.TimeAdjusted(unit, !t.Local)
	case t.Kind == table.Timestamp:
		return parquet.TimestampAdjusted(unit, !t.Local)
	case t.Size > 0:
		return parquet.Leaf(parquet.FixedLenByteArrayType(t.Size))
	}
	return parquet.Leaf(parquet.ByteArrayType)
}

// withOptions applies the options that say how a column is stored.
func withOptions(n parquet.Node, t *table.Type) parquet.Node {
	codecs := map[string]compress.Codec{
		"snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "brotli": &parquet.Brotli, "lz4": &parquet.Lz4Raw, "zstd": &parquet.Zstd,
		"uncompressed": &parquet.Uncompressed,
	}
	encodings := map[string]encoding.Encoding{
		"plain": &parquet.Plain, "dict": &parquet.RLEDictionary, "split": &parquet.ByteStreamSplit, "delta": &parquet.DeltaByteArray,
	}
	if kind := n.Type().Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
		encodings["delta"] = &parquet.DeltaBinaryPacked
	}
	annotations := []string{"json", "enum", "geometry", "geography", "interval"}
	var codec compress.Codec
	var encoded encoding.Encoding
	for _, option := range t.Options {
		switch name, _, _ := strings.Cut(option, "("); {
		case codecs[option] != nil:
			codec = codecs[option]
		case encodings[option] != nil:
			encoded = encodings[option]
		case slices.Contains(annotations, name) && (t.Kind == table.String || t.Kind == table.Bytes):
			n = annotated(t, option)
		case name != "list" && name != "id":
			panic(fmt.Sprintf("a column of %s has no option %q", t, option))
		}
	}
	if codec != nil {
		n = parquet.Compressed(n, codec)
	}
	if encoded != nil {
		n = parquet.Encoded(n, encoded)
	}
	return n
}

// annotated has the library read an option that only labels a column's bytes.
func annotated(t *table.Type, option string) parquet.Node {
	tag := reflect.StructTag("parquet:" + strconv.Quote(","+option))
	field := reflect.StructField{Name: "Column", Type: reflect.TypeFor[string](), Tag: tag}
	if t.Size > 0 {
		field.Type = reflect.ArrayOf(t.Size, reflect.TypeFor[byte]())
	}
	return parquet.Leaf(parquet.SchemaOf(reflect.New(reflect.StructOf([]reflect.StructField{field})).Interface()).Fields()[0].Type())
}
