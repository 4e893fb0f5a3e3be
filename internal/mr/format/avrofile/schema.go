package avrofile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// A node is a part of a file's schema.
type node struct {
	typ      *table.Type
	children []*node
	// key finds the value in what the library makes of a record, or of a union of several types.
	key string
	// nullOrOne marks the union that only makes a type nullable.
	nullOrOne bool
	check     func(*table.Value) error
}

type schemaReader struct {
	metadata map[string][]byte
	// hasUnions says that some value can have several types other than null.
	hasUnions bool
	// logical has the logical types that are used.
	logical []string
}

func newNode(kind table.Kind, children ...*node) *node {
	n := &node{typ: &table.Type{Kind: kind}, children: children}
	for _, child := range children {
		n.typ.Fields = append(n.typ.Fields, child.typ)
	}
	return n
}

func (n *node) named(name, key string) *node {
	n.typ.Name, n.key = name, key
	return n
}

func (r *schemaReader) node(schema *avro.SchemaNode) *node {
	switch schema.Type {
	case "record", "error":
		var fields []*node
		for _, field := range schema.Fields {
			fields = append(fields, r.node(&field.Type).named(field.Name, field.Name))
		}
		return newNode(table.Struct, fields...)
	case "array":
		return newNode(table.List, r.node(schema.Items))
	case "map":
		key, value := newNode(table.String).named("key", "key"), r.node(schema.Values).named("value", "value")
		return newNode(table.Map, newNode(table.Struct, key, value))
	case "union":
		return r.union(schema)
	}
	if schema.LogicalType != "" && !slices.Contains(r.logical, schema.LogicalType) {
		r.logical = append(r.logical, schema.LogicalType)
	}
	n := &node{typ: scalar(schema)}
	n.check = table.CalendarCheck(n.typ, func(key string) (string, bool) {
		value, ok := r.metadata[key]
		return string(value), ok
	})
	return n
}

// union reads one of several types as Spark does: as a struct of member0, member1
// and so on, of which one is not null.
func (r *schemaReader) union(schema *avro.SchemaNode) (n *node) {
	branches := slices.DeleteFunc(slices.Clone(schema.Branches), func(branch avro.SchemaNode) bool { return branch.Type == "null" })
	if len(branches) == 1 {
		n = r.node(&branches[0])
		n.nullOrOne = true
	} else {
		var members []*node
		for i, branch := range branches {
			members = append(members, r.node(&branch).named(fmt.Sprint("member", i), branchName(&branch)))
			members[i].typ.Nullable = true
		}
		n, r.hasUnions = newNode(table.Struct, members...), true
	}
	n.typ.Nullable = len(branches) < len(schema.Branches)
	return n
}

func branchName(branch *avro.SchemaNode) string {
	switch {
	case !slices.Contains([]string{"record", "error", "enum", "fixed"}, branch.Type):
		return branch.Type
	case branch.Namespace == "" || strings.Contains(branch.Name, "."):
		return branch.Name
	}
	return branch.Namespace + "." + branch.Name
}

func scalar(schema *avro.SchemaNode) *table.Type {
	logical, local := strings.CutPrefix(schema.LogicalType, "local-")
	class, suffix, _ := strings.Cut(logical, "-")
	unit := map[string]time.Duration{"millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond}[suffix]
	switch counted, binary := schema.Type == "int" || schema.Type == "long", schema.Type == "bytes" || schema.Type == "fixed"; {
	case counted && logical == "date":
		return &table.Type{Kind: table.Date}
	case counted && class == "time" && unit != 0:
		return &table.Type{Kind: table.Time, Unit: unit, Local: true}
	case counted && class == "timestamp" && unit != 0:
		return &table.Type{Kind: table.Timestamp, Unit: unit, Local: local}
	case binary && logical == "decimal" && table.ValidDecimal(schema.Precision, schema.Scale):
		return &table.Type{Kind: table.Decimal, Precision: schema.Precision, Scale: schema.Scale}
	case binary && strings.HasSuffix(logical, "decimal"):
		return &table.Type{Kind: table.Unsupported, Description: "a " + logical + " with no valid precision and scale"}
	case schema.Type == "fixed" && logical == "uuid" && schema.Size == 16:
		return &table.Type{Kind: table.UUID}
	case binary:
		return &table.Type{Kind: table.Bytes}
	}
	plain, ok := map[string]table.Type{
		"null": {Kind: table.Null, Nullable: true}, "boolean": {Kind: table.Bool},
		"string": {Kind: table.String}, "enum": {Kind: table.String},
		"int": {Kind: table.Int, Bits: 32}, "long": {Kind: table.Int, Bits: 64},
		"float": {Kind: table.Float, Bits: 32}, "double": {Kind: table.Float, Bits: 64},
	}[schema.Type]
	if !ok {
		return &table.Type{Kind: table.Unsupported, Description: schema.Type + " within itself"}
	}
	return &plain
}
