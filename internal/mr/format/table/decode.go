package table

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
)

// Read yields each row as an R, with its offset, until yield returns false. key is
// that of the format's tags. It opens only the columns that R has fields for.
func Read[R any](rows Rows, key string, constants []Constant, yield func(R, int64) bool) error {
	var row, zero R
	target := reflect.ValueOf(&row).Elem()
	if _, err := TypeOf(target.Type(), key); err != nil {
		return err
	}
	fields, err := decoderMaker{key}.fields(rows, target.Type(), "", constants)
	if err != nil {
		return err
	}
	decode, single := structDecoder(fields), 0
	columnar, isColumnar := rows.(ColumnarRows)
	var batch *batch[R]
	if isColumnar {
		batch = newBatch[R](fields)
	}
	for {
		if _, err := rows.Next(); err != nil {
			return atRow(rows, err)
		}
		var together []R
		if isColumnar && single == 0 {
			together, single = batch.fill(1 + columnar.Left())
		}
		var wanted bool
		if len(together) > 0 {
			wanted, err = batch.yieldRows(together, columnar, yield)
		} else {
			row, single = zero, max(0, single-1)
			err = decode(target)
			wanted = err == nil && yield(row, rows.Offset())
		}
		if err != nil {
			return atRow(rows, err)
		} else if !wanted {
			return nil
		}
	}
}

// A decoder puts a source's next value in a target that is zero.
type decoder func(target reflect.Value) error

type decoderMaker struct{ key string }

func (m decoderMaker) decoder(source Source, t reflect.Type, tag Tag, path string) (decoder, error) {
	var (
		from, to = source.Type(), pointee(t)
		set      setter
		nested   decoder
		err      error
	)
	switch {
	case from.isScalar():
		set = setterOf(from, to, tag)
	case !isNested(to) && !isBytes(to):
	case from.Kind == Struct && to.Kind() == reflect.Struct:
		var fields []fieldDecoder
		fields, err = m.fields(source, to, path, nil)
		nested = structDecoder(fields)
	case from.Kind == Map && to.Kind() == reflect.Map:
		nested, err = m.entries(source, to, tag, path)
	case (from.Kind == List || from.Kind == Map) && to.Kind() == reflect.Slice:
		nested, err = m.elements(source, to, tag, path)
	}
	nullable, indirect := takesNull(t, tag), t != to
	return func(target reflect.Value) error {
		value, err := source.Next()
		switch {
		case err != nil || value == nil && nullable:
			return err
		case value == nil:
			return inColumn(path, errNull(t))
		case indirect:
			target = allocated(target)
		}
		switch {
		case set != nil:
			if err := set(target, value); err != nil {
				return inColumn(path, fmt.Errorf("%w: use %s", err, from.goField()))
			}
			return nil
		case nested != nil:
			return nested(target)
		}
		// This waits for a value, since writers give any type to a column of nulls.
		return inColumn(path, errMismatch(from, to))
	}, err
}

func errMismatch(from *Type, to reflect.Type) error {
	if from.Kind == Unsupported {
		return fmt.Errorf("it holds %s, which cannot be read", from)
	}
	if from.UnknownUnit && to == durationType {
		return errors.New("the file does not say that it counts nanoseconds, as time.Duration does: use int64")
	}
	return fmt.Errorf("it holds %.200s, which does not fit %s: use %s", from, to, from.goField())
}

// A fieldDecoder sets one field of a struct: from a source, or else to a constant.
type fieldDecoder struct {
	column *Column
	source Source
	// decode takes the field if there is a source, and otherwise the struct.
	decode decoder
}

// structDecoder decodes a struct that is not null.
func structDecoder(fields []fieldDecoder) decoder {
	return func(target reflect.Value) error {
		for _, f := range fields {
			field := target
			if f.source != nil {
				field = f.column.field(target)
			}
			if err := f.decode(field); err != nil {
				return err
			}
		}
		return nil
	}
}

// fields opens the columns that a struct has fields for. The constants come last.
func (m decoderMaker) fields(source Source, t reflect.Type, path string, constants []Constant) ([]fieldDecoder, error) {
	columns, err := Columns(t, m.key)
	if err != nil {
		return nil, err
	}
	names := source.Type().Names()
	var present, fills []fieldDecoder
	for i := range columns {
		column := &columns[i]
		place, err := Find(names, column.Name, column.fields...)
		if err != nil {
			return nil, err
		}
		if place >= 0 {
			opened := source.Open(place)
			decode, err := m.decoder(opened, column.Type, column.Tag, join(path, names[place]))
			if err != nil {
				return nil, err
			}
			present = append(present, fieldDecoder{column, opened, decode})
			continue
		}
		switch fill := column.Fill(constants, nil); {
		case fill != nil:
			fills = append(fills, fieldDecoder{column: column, decode: fill})
		case !column.Tag.optional && column.Type.Kind() != reflect.Pointer:
			return nil, Invalidf("there is no column %q, only %q: give the field one of those names with the tag %s:\"NAME\"; "+
				"if only some files have it, make the field a pointer or tag it optional",
				join(path, column.Name), names[:min(len(names), 100)], m.key)
		}
	}
	return append(present, fills...), nil
}

// elements decodes a list that is not null. An empty one is not nil.
func (m decoderMaker) elements(source Source, t reflect.Type, tag Tag, path string) (decoder, error) {
	decode, err := m.decoder(source.Open(0), t.Elem(), tag.ofElement(), path+"[]")
	empty := reflect.MakeSlice(t, 0, 0)
	return func(target reflect.Value) error {
		target.Set(empty)
		for n := 0; ; n++ {
			if more, err := source.More(); !more {
				return err
			}
			target.Grow(1)
			target.SetLen(n + 1)
			if err := decode(target.Index(n)); err != nil {
				return err
			}
		}
	}, err
}

// entries decodes a map that is not null.
func (m decoderMaker) entries(source Source, t reflect.Type, tag Tag, path string) (decoder, error) {
	entry := source.Open(0)
	decodeKey, keyErr := m.decoder(entry.Open(0), t.Key(), tag.ofKey(), path+"[key]")
	decodeValue, valueErr := m.decoder(entry.Open(1), t.Elem(), tag.ofElement(), path+"[]")
	key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
	return func(target reflect.Value) error {
		target.Set(reflect.MakeMap(t))
		for n := 1; ; n++ {
			if more, err := source.More(); !more {
				return err
			}
			key.SetZero()
			value.SetZero()
			if _, err := entry.Next(); err != nil {
				return err
			}
			if err := decodeKey(key); err != nil {
				return err
			}
			if err := decodeValue(value); err != nil {
				return err
			}
			target.SetMapIndex(key, value)
			if target.Len() < n {
				return inColumn(path, fmt.Errorf("it has the key %.80s twice: use a slice of structs with the fields Key and Value",
					fmt.Sprint(key)))
			}
		}
	}, cmp.Or(keyErr, valueErr)
}
