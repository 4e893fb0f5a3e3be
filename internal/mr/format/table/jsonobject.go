package table

import (
	"errors"
	"reflect"
	"slices"

	"github.com/heddle/heddle/internal/mr/format/jsonscan"
)

// A jsonObject reads objects into one type of struct.
//
// Most objects have the names of the one before, in the same order and with the same
// spaces. So it remembers the text that led to each value, and which came next:
//
//	{"id": 1, "shop": "a"}     gives the prefixes     {"id":_     and     ,_"shop":_
//
// One comparison with the expected prefix then checks the comma, the name and the colon,
// and finds the field. If that fails, the prefix is scanned and looked up.
//
// A value is read as soon as it is met, unless a later member may be a better match for
// its field, or a method of the user's would see it. Such a value waits for the object's end.
type jsonObject struct {
	*JSONDecoder
	t      reflect.Type
	fields []jsonField
	// start has no text, and is followed by the first prefix.
	start    memberPrefix
	prefixes map[string]*memberPrefix
	// members has one for each field. An object of the same type within this one adds its own after them.
	members []member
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

// A memberPrefix is the text from the opening brace, or the end of a value, to the start of the next value.
type memberPrefix struct {
	text, name string
	matches    []match
	next       *memberPrefix
}

type match struct {
	field    int
	likeness uint8
}

// A member is what an object has for a field.
type member struct {
	// waiting is the start of a value that is yet to be read, or 0.
	waiting int
	// likeness is that of its name, or 0 if there is none. tied says that another had as much.
	likeness uint8
	tied     bool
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
	return d.container(t, '{', func(text []byte, at int, row place) (int, error) {
		outer := len(o.members)
		o.members = append(o.members, make([]member, len(o.fields))...)
		end, err := o.decode(text, at, row, o.members[outer:])
		o.members = o.members[:outer]
		return end, err
	}), nil
}

func (o *jsonObject) field(column *Column, constants []Constant) (jsonField, error) {
	held := pointee(column.Type)
	decode, err := o.decoderOf(held)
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

func (o *jsonObject) decode(text []byte, at int, row place, members []member) (_ int, err error) {
	// The faults of values are kept by field, since one in the syntax or in an earlier field comes first.
	var faults []error
	unread, postponed := len(members), false
	for prefix := &o.start; ; {
		if next := prefix.next; next != nil && next.isAt(text, at) {
			prefix, at = next, at+len(next.text)
		} else if prefix, at, err = o.scanPrefix(text, at, prefix); prefix == nil {
			break
		}
		start := at
		if i := o.readsAtOnce(prefix); i >= 0 && members[i].likeness == 0 {
			f := &o.fields[i]
			members[i].likeness = f.best
			if at, err = f.decoderFor(text[at])(text, at, row.plus(f.offset)); err == nil {
				unread--
				continue
			}
			faults = append(faults, make([]error, len(members)-len(faults))...)
			faults[i] = err
		} else if len(prefix.matches) > 0 {
			o.postpone(prefix, start, row, members)
			postponed = true
		} else if o.stated {
			return o.fail(text, start, inMember(prefix.name, errors.New("the schema has no such column")))
		}
		if at = jsonscan.Value(text, start, o.depth); at == jsonscan.Invalid {
			return 0, errJSONSyntax
		}
	}
	if err != nil || unread == 0 && !postponed {
		return at, err
	}
	return at, o.finish(text, row, members, faults)
}

// isAt reports whether the prefix is at an offset, and no more spaces follow it.
func (p *memberPrefix) isAt(text []byte, at int) bool {
	end := at + len(p.text)
	return end < len(text) && text[end] > ' ' && string(text[at:end]) == p.text
}

// readsAtOnce returns the field of a value that need not wait, or -1.
func (o *jsonObject) readsAtOnce(p *memberPrefix) int {
	if len(p.matches) == 1 {
		if f := &o.fields[p.matches[0].field]; !f.waits && f.best == p.matches[0].likeness {
			return p.matches[0].field
		}
	}
	return -1
}

// scanPrefix returns the prefix at an offset and its end, or else nil and the object's end.
func (o *jsonObject) scanPrefix(text []byte, at int, previous *memberPrefix) (_ *memberPrefix, end int, _ error) {
	const mostPrefixes, longestPrefix = 1 << 12, 1 << 8
	var start int
	var more bool
	if previous == &o.start {
		start, more = jsonscan.First(text, at)
	} else {
		start, more = jsonscan.Next(text, at, '}')
	}
	if !more {
		return nil, start, o.checkEnd(text, start)
	}
	nameEnd, end := jsonscan.Name(text, start)
	if end == jsonscan.Invalid {
		return nil, 0, errJSONSyntax
	}
	prefix := o.prefixes[string(text[at:end])]
	if prefix == nil {
		name, err := unquote(text[start:nameEnd])
		if err != nil {
			return nil, 0, err
		}
		prefix = &memberPrefix{name: string(name), matches: o.matches(string(name))}
		if len(o.prefixes) == mostPrefixes || end-at > longestPrefix {
			return prefix, end, nil
		}
		prefix.text = string(text[at:end])
		o.prefixes[prefix.text] = prefix
	}
	previous.next = prefix
	return prefix, end, nil
}

// matches returns the fields that a name matches best, which as in [Find] are those that it belongs to.
func (o *jsonObject) matches(name string) (found []match) {
	var best uint8
	for i := range o.fields {
		if like := uint8(likeness(name, o.fields[i].column.Name)); like > 0 {
			found, best = append(found, match{i, like}), max(best, like)
		}
	}
	found = slices.DeleteFunc(found, func(m match) bool { return m.likeness < best })
	for _, m := range found {
		o.fields[m.field].best = max(o.fields[m.field].best, best)
	}
	return found
}

// postpone notes where a value starts, for each field that has no better member.
func (o *jsonObject) postpone(prefix *memberPrefix, start int, row place, members []member) {
	for _, m := range prefix.matches {
		switch found := &members[m.field]; {
		case m.likeness == found.likeness || o.stated && found.likeness > 0:
			found.tied = true
		case m.likeness > found.likeness:
			if f := &o.fields[m.field]; found.likeness > 0 && found.waiting == 0 {
				row.plus(f.offset).value(f.column.Type).SetZero()
			}
			*found = member{waiting: start, likeness: m.likeness}
		}
	}
}

// finish reads the values that waited, fills the fields that have none, and returns the first field's fault.
func (o *jsonObject) finish(text []byte, row place, members []member, faults []error) (err error) {
	for i, m := range members {
		f := &o.fields[i]
		switch {
		case m.tied:
			err = errJSONTwice
		case m.waiting > 0:
			target := row.plus(f.offset)
			if f.behindPointer {
				target = placeIn(f.column.field(row.value(o.t)).Addr())
			}
			_, err = f.decoderFor(text[m.waiting])(text, m.waiting, target)
		case m.likeness == 0 && f.fill != nil:
			err = f.fill(row.value(o.t))
		case m.likeness == 0:
			err = f.missing
		case faults != nil:
			err = faults[i]
		}
		if err != nil {
			return inMember(f.column.Name, err)
		}
	}
	return nil
}
