package table

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Tag is what a field's tag says after the name. The options of Parquet and Avro
// are those of github.com/parquet-go/parquet-go.
type Tag struct {
	options []string
	// optional lets a null, or no column at all, be the zero value.
	optional bool
	// stored is the type that an option states, for the field or the scalars in it.
	stored *Type
	// scaled is the decimal that another format's tag makes of the field's integers, if any.
	scaled *Type
	// These come from the tags KEY-key, and KEY-element or KEY-value.
	key, element *Tag
}

func (t Tag) has(option string) bool { return slices.Contains(t.options, option) }

// ofElement is the tag of a slice's elements or a map's values.
func (t Tag) ofElement() Tag {
	inner := *cmp.Or(t.element, new(Tag))
	inner.stored = cmp.Or(inner.stored, t.stored)
	inherited := slices.DeleteFunc(slices.Clone(t.options), func(option string) bool {
		return option == "list" || strings.HasPrefix(option, "id(")
	})
	inner.options = append(inherited, inner.options...)
	return inner
}

func (t Tag) ofKey() Tag { return *cmp.Or(t.key, new(Tag)) }

func parseTag(field reflect.StructField, key string) (name string, tag Tag, err error) {
	typed := key == "parquet" || key == "avro"
	if name, tag, err = parseOptions(field.Tag.Get(key), typed); err != nil {
		return name, tag, err
	}
	if !typed {
		tag.scaled = scaledIn(field)
		return name, tag, nil
	}
	for _, suffix := range []string{"-key", "-element", "-value"} {
		text, ok := field.Tag.Lookup(key + suffix)
		if !ok {
			continue
		}
		_, inner, err := parseOptions(text, typed)
		if err != nil {
			return "", tag, err
		}
		if suffix == "-key" {
			tag.key = &inner
		} else {
			tag.element = &inner
		}
	}
	for option := range strings.SplitSeq(field.Tag.Get("protobuf"), ",") {
		if generated, ok := strings.CutPrefix(option, "name="); ok && name == "" {
			name = generated
		}
	}
	return name, tag, nil
}

func scaledIn(field reflect.StructField) *Type {
	for _, key := range []string{"parquet", "avro"} {
		_, tag, _ := parseTag(field, key) // Its own format reports a fault in it.
		if stored := tag.ofElement().stored; stored != nil && stored.Kind == Decimal && stored.Scale > 0 && holdsPlainIntegers(field.Type) {
			return stored
		}
	}
	return nil
}

// holdsPlainIntegers reports whether t is an integer with no spelling of its own, or holds only such values.
func holdsPlainIntegers(t reflect.Type) bool {
	// A type may hold itself.
	for seen := map[reflect.Type]bool{}; !seen[t] && !readsItself(t) && !readsJSON(t); t = t.Elem() {
		if kind := t.Kind(); kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Array && kind != reflect.Map {
			return isInteger(t)
		}
		seen[t] = true
	}
	return false
}

// errScaled is for a number with a decimal mark. Read as 12, the amount 12.00 would later be stored as 0.12.
func (t Tag) errScaled(text string) error {
	return fmt.Errorf("%.80s is ambiguous, since a tag makes the field's integer a %s, which holds 1 as 1%s: "+
		"read an amount into a string or a json.Number", text, t.scaled, strings.Repeat("0", t.scaled.Scale))
}

func parseOptions(text string, typed bool) (name string, tag Tag, _ error) {
	parts := strings.Split(text, ",")
	for _, option := range parts[1:] {
		option = strings.TrimSpace(option)
		stored, err := statedType(option)
		switch {
		case option == "":
		case option == "optional" || option == "omitempty" || option == "omitzero":
			tag.optional = true
		// "string" is also encoding/json's, and an "int" without bits is nobody's.
		case !typed && (stored != nil || err != nil) && option != "string" && option != "int" && option != "uint":
			return "", tag, fmt.Errorf("the option %q is only for parquet and avro tags: remove it, and give the field a type that "+
				"keeps the value, such as time.Time, a string, json.Number, or one with UnmarshalText and MarshalText", option)
		case !typed || stored == nil && err == nil:
			tag.options = append(tag.options, option)
		case err != nil:
			return "", tag, err
		case tag.stored != nil:
			return "", tag, fmt.Errorf("its tag states two types, %s and %s", tag.stored, stored)
		default:
			tag.stored = stored
		}
	}
	return parts[0], tag, nil
}

// statedType returns nil for an option that states no type.
func statedType(option string) (*Type, error) {
	name, rest, _ := strings.Cut(option, "(")
	first, second, _ := strings.Cut(strings.TrimSuffix(rest, ")"), ":")
	switch name {
	case "date", "uuid", "string", "bytes":
		return &Type{Kind: map[string]Kind{"date": Date, "uuid": UUID, "string": String, "bytes": Bytes}[name]}, nil
	case "int", "uint":
		bits, _ := strconv.Atoi(first)
		if !slices.Contains([]int{8, 16, 32, 64}, bits) {
			return nil, fmt.Errorf("the option %q needs 8, 16, 32 or 64 bits", option)
		}
		return &Type{Kind: map[string]Kind{"int": Int, "uint": Uint}[name], Bits: bits}, nil
	case "decimal":
		scale, err := strconv.Atoi(first)
		precision, _ := strconv.Atoi(second)
		if err != nil || !ValidDecimal(precision, scale) {
			return nil, fmt.Errorf("the option %q must be decimal(SCALE:PRECISION), such as decimal(2:9) for 1234567.89", option)
		}
		return &Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
	case "time", "timestamp":
		// A Unit of zero is settled by the field's type.
		units := map[string]time.Duration{
			"": 0, "millisecond": time.Millisecond, "microsecond": time.Microsecond, "nanosecond": time.Nanosecond,
		}
		unit, ok := units[first]
		if !ok || second != "" && second != "utc" && second != "local" {
			return nil, fmt.Errorf("the option %q takes millisecond, microsecond or nanosecond, and then perhaps :utc or :local", option)
		}
		return &Type{Kind: map[string]Kind{"time": Time, "timestamp": Timestamp}[name], Unit: unit, Local: second == "local"}, nil
	}
	return nil, nil
}

// storedAs returns the type that the tag states for a scalar, or nil.
func (t Tag) storedAs(field reflect.Type) *Type {
	if t.stored == nil {
		return nil
	}
	stored := *t.stored
	if stored.Unit == 0 && (stored.Kind == Time || stored.Kind == Timestamp) {
		stored.Unit = time.Millisecond
		if field == durationType {
			stored.Unit = time.Nanosecond
		}
	}
	return &stored
}
