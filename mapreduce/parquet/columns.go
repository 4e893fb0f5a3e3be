package parquet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// checkColumns refuses what the library would do in silence: give zeros for a
// missing column or a null, cut a number short, or drop a decimal's scale.
func checkColumns(wanted *parquet.Schema, file *parquet.File) error {
	if err := checkNode("", wanted, file.Schema()); err != nil {
		return err
	}
	for _, group := range file.Metadata().RowGroups {
		for _, column := range group.Columns {
			path := column.MetaData.PathInSchema
			if leaf, ok := wanted.Lookup(path...); ok && leaf.MaxDefinitionLevel == 0 && column.MetaData.Statistics.NullCount > 0 {
				return fmt.Errorf("column %q has nulls: make its field a pointer, or tag it optional to read them as zero", strings.Join(path, "."))
			}
		}
	}
	return nil
}

func checkNode(path string, wanted, stored parquet.Node) error {
	wanted, wantsList := elementOf(wanted)
	stored, isList := elementOf(stored)
	switch {
	case wantsList != isList || wanted.Leaf() != stored.Leaf():
		return fmt.Errorf("column %q and its field differ in shape: only one of them is a list or a group", path)
	case wanted.Leaf() && !fits(wanted.Type(), stored.Type()):
		return fmt.Errorf("column %q holds %s, which does not fit its field's %s: change the field's type or tag", path, describe(stored.Type()), describe(wanted.Type()))
	case wanted.Leaf():
		return nil
	case classOf(wanted.Type()) == "LIST" || classOf(wanted.Type()) == "MAP" && classOf(stored.Type()) == "MAP":
		// Writers name the inner levels as they like.
		return checkNode(path, wanted.Fields()[0], stored.Fields()[0])
	}
	var names []string
	for _, field := range stored.Fields() {
		names = append(names, field.Name())
	}
	for _, field := range wanted.Fields() {
		name := strings.TrimPrefix(path+"."+field.Name(), ".")
		i := slices.Index(names, field.Name())
		if i < 0 {
			return fmt.Errorf("there is no column %q, only %q: give the field one of those names with a `parquet` tag", name, names[:min(len(names), 100)])
		}
		if err := checkNode(name, field, stored.Fields()[i]); err != nil {
			return err
		}
	}
	return nil
}

// elementOf returns what a list holds, in either of the ways to write one.
func elementOf(node parquet.Node) (_ parquet.Node, isList bool) {
	if node.Leaf() || classOf(node.Type()) != "LIST" || len(node.Fields()) != 1 {
		return node, node.Repeated()
	}
	repeated := node.Fields()[0]
	if repeated.Leaf() || len(repeated.Fields()) != 1 {
		return repeated, true
	}
	return repeated.Fields()[0], true
}

func fits(wanted, stored parquet.Type) bool {
	wantedBits, wantsSign := integer(wanted)
	storedBits, signed := integer(stored)
	switch to, from := classOf(wanted), classOf(stored); {
	case storedBits >= 32 && !signed:
		// The library widens these as if they had a sign.
		return wantedBits == storedBits && !wantsSign
	case wantedBits > 0 && storedBits > 0:
		return wantsSign == signed && wantedBits >= storedBits || wantsSign && wantedBits > storedBits
	case to == "DOUBLE" && (from == "FLOAT" || storedBits > 0):
		return true
	case to == "TIMESTAMP":
		return from == "TIMESTAMP" || from == "DATE"
	case to == "STRING" || to == "BYTE_ARRAY":
		return slices.Contains([]string{"STRING", "BYTE_ARRAY", "ENUM", "JSON"}, from)
	case from == "UUID":
		return wanted.Kind() == parquet.FixedLenByteArray && wanted.Length() == stored.Length()
	default:
		return describe(wanted) == describe(stored) && wanted.Length() == stored.Length()
	}
}

// integer returns no bits for any other type.
func integer(t parquet.Type) (bits int, signed bool) {
	switch classOf(t) {
	case "INT32":
		return 32, true
	case "INT64":
		return 64, true
	case "INT":
		// The library's own spelling, which therefore parses.
		_, _ = fmt.Sscanf(t.LogicalType().String(), "INT(%d,%t)", &bits, &signed)
	}
	return bits, signed
}

// describe names a type as the format does, as in "DECIMAL(9,2) in INT32".
func describe(t parquet.Type) string {
	if logical := t.LogicalType(); logical != nil {
		return logical.String() + " in " + t.Kind().String()
	}
	return t.Kind().String()
}

// classOf is the logical type without its parameters, or else the physical one.
func classOf(t parquet.Type) string {
	if logical := t.LogicalType(); logical != nil {
		class, _, _ := strings.Cut(logical.String(), "(")
		return class
	}
	if physical := t.PhysicalType(); physical != nil {
		return physical.String()
	}
	return ""
}
