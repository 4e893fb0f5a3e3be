package table

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/heddle/heddle/internal/mr/format/jsonscan"
)

// A jsonObject reads objects into one type of struct.
//
// A value is read as soon as it is met, unless a later member may be a better match for
// its field, or a method of the user's would see it. Such a value waits for the object's end.
// So does the fault of a value, since one in the syntax or in an earlier field comes first.
type jsonObject struct {
	*JSONDecoder
	t      reflect.Type
	fields []jsonField
	// start has no text, and is followed by the first prefix.
	start    memberPrefix
	prefixes map[string]*memberPrefix
	// recent is indexed by hashOfStart.
	recent [1 << 8]*memberPrefix
	// An object may be within another of its type, so each depth has its own.
	members [maxJSONDepth + 1]*objectMembers
}

type jsonField struct {
	nullable
	column        *Column
	offset        uintptr
	behindPointer bool
	// waits says that its value is always read at the object's end.
	waits bool
	// best is the greatest likeness that a name has had so far, in any object.
	best uint8
	// fill sets it if it has no member. Without that, missing is the error, if there is one.
	fill    func(row reflect.Value) error
	missing error
}

// objectMembers are what one object has for each field.
type objectMembers struct {
	// likenesses are those of the names, or 0 where there is none.
	likenesses []uint8
	// read counts the values that were stored at once.
	read int
	// waiting is all zero, unless anyWaits.
	waiting  []waitingMember
	anyWaits bool
}

type waitingMember struct {
	// start is that of a value which is yet to be read, or 0.
	start int
	fault error
}

func (d *JSONDecoder) object(t reflect.Type, constants []Constant) (jsonDecoder, error) {
	columns, err := Columns(t, "json")
	if err != nil {
		return nil, err
	}
	o := &jsonObject{JSONDecoder: d, t: t, fields: make([]jsonField, len(columns)), prefixes: map[string]*memberPrefix{}}
	for i := range columns {
		if o.fields[i], err = o.field(&columns[i], constants); err != nil {
			return nil, err
		}
	}
	return d.container(t, '{', o.decode), nil
}

func (o *jsonObject) field(column *Column, constants []Constant) (jsonField, error) {
	held := pointee(column.Type)
	decode, err := o.decoderOf(held)
	if column.Tag.scaled != nil {
		decode = onlyDigits(column.Tag, decode)
	}
	if column.Tag.has("string") && (isInteger(held) || isFloat(held) || held.Kind() == reflect.Bool || held.Kind() == reflect.String) {
		decode = o.withinString(held, decode)
	}
	offset, ok := column.offsetIn(o.t)
	f := jsonField{
		nullable: o.nullable(column.Type, decode, column.Tag.optional),
		column:   column, offset: offset, behindPointer: !ok, waits: !ok || callsMethods(held, map[reflect.Type]bool{}),
		fill: column.Fill(constants, nil), missing: errJSONAbsent(column.Type, column.Tag.optional || !ok, "missing"),
	}
	if o.stated && held != reflect.TypeFor[string]() && !isBytes(held) {
		f.value = emptyAsNull(f.value)
	}
	return f, err
}

// callsMethods reports whether reading a t may run code of the user's.
func callsMethods(t reflect.Type, seen map[reflect.Type]bool) bool {
	if t == timeType || seen[t] {
		return false
	}
	seen[t] = true
	switch kind := t.Kind(); {
	case readsJSON(t) || readsItself(t):
		return true
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if (field.IsExported() || field.Anonymous) && callsMethods(field.Type, seen) {
				return true
			}
		}
	case kind == reflect.Map || kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array:
		return callsMethods(t.Elem(), seen) || kind == reflect.Map && callsMethods(t.Key(), seen)
	}
	return false
}

func (o *jsonObject) decode(text []byte, at int, row place) (_ int, err error) {
	members := o.noMembers()
	for prefix := &o.start; ; {
		if next := prefix.next; next != nil && next.isShortAt(text, at) {
			prefix, at = next, at+len(next.text)
		} else if prefix, at, err = o.findPrefix(text, at, prefix); prefix == nil {
			break
		}
		switch f := prefix.field; {
		case prefix.unwanted:
			at = jsonscan.Value(text, at, o.depth)
		case f != nil && members.likenesses[prefix.index] == 0:
			members.likenesses[prefix.index] = prefix.likeness
			members.read++
			if end, err := f.decoderFor(text[at])(text, at, row.plus(f.offset)); err == nil {
				at = end
			} else {
				members.wait(prefix.index, waitingMember{fault: err})
				at = jsonscan.Value(text, at, o.depth)
			}
		case len(prefix.matches) == 0:
			return o.fail(text, at, inMember(prefix.name, errors.New("the schema has no such column")))
		default:
			o.postpone(prefix, at, row, members)
			at = jsonscan.Value(text, at, o.depth)
		}
		if at == jsonscan.Invalid {
			return 0, errJSONSyntax
		}
	}
	if err != nil || members.read == len(o.fields) && !members.anyWaits {
		return at, err
	}
	return at, o.finish(text, row, members)
}

func (o *jsonObject) noMembers() *objectMembers {
	m := o.members[o.depth]
	if m == nil {
		m = &objectMembers{likenesses: make([]uint8, len(o.fields)), waiting: make([]waitingMember, len(o.fields))}
		o.members[o.depth] = m
	}
	if m.anyWaits {
		clear(m.waiting)
	}
	clear(m.likenesses)
	m.read, m.anyWaits = 0, false
	return m
}

func (m *objectMembers) wait(field int, w waitingMember) { m.waiting[field], m.anyWaits = w, true }

// postpone notes where a value starts, for each field that has no better member.
func (o *jsonObject) postpone(prefix *memberPrefix, start int, row place, members *objectMembers) {
	for _, i := range prefix.matches {
		switch f, earlier := &o.fields[i], members.likenesses[i]; {
		case prefix.likeness == earlier || o.stated && earlier > 0:
			members.wait(i, waitingMember{fault: errJSONTwice})
		case prefix.likeness > earlier:
			if earlier > 0 && !f.waits {
				row.plus(f.offset).value(f.column.Type).SetZero()
			}
			members.likenesses[i] = prefix.likeness
			members.wait(i, waitingMember{start: start})
		}
	}
}

// finish reads the values that waited, fills the fields that have none, and returns the first field's fault.
func (o *jsonObject) finish(text []byte, row place, members *objectMembers) error {
	for i, w := range members.waiting {
		f, err := &o.fields[i], w.fault
		switch missing := members.likenesses[i] == 0; {
		case w.start > 0:
			target := row.plus(f.offset)
			if f.behindPointer {
				target = placeIn(f.column.field(row.value(o.t)).Addr())
			}
			_, err = f.decoderFor(text[w.start])(text, w.start, target)
		case missing && f.fill != nil:
			err = f.fill(row.value(o.t))
		case missing:
			err = f.missing
		}
		if _, ok := err.(quotedNumberError); ok && !f.column.Tag.has("string") { //nolint:errorlint // The tag does not reach elements.
			err = fmt.Errorf(`%w: a number in quotes needs the tag json:",string"`, err)
		}
		if err != nil {
			return inMember(f.column.Name, err)
		}
	}
	return nil
}
