package ordered

import (
	"fmt"
	"reflect"
	"time"
	"unsafe"
)

// A program has the steps that encode or decode one type. Nested structs are
// flattened, so Either[struct{ A string; B int }, bool] gives:
//
//	0  choice  at offset 0; if it is true, skip 3
//	1  string  at offset 8
//	2  int     at offset 24
//	3  skip 1
//	4  bool    at offset 32
type program struct {
	typ   reflect.Type
	size  uintptr
	steps []step
}

type step struct {
	op op
	// mask has all bits set if the step's bytes are inverted.
	mask  byte
	exact bool
	// offset and size locate the field.
	offset, size uintptr
	// n counts the steps to skip or the elements of an array, or numbers a string field.
	n int
	// elem is what an array, slice, pointer or map of type typ holds, and key a map's key.
	elem, key *program
	typ       reflect.Type
}

type op uint8

const (
	// These take no more than a window.
	opInt64 op = iota
	opChoice
	opSkip
	opInt
	opUint
	opBool
	opFloat32
	opFloat64
	// These are of any length.
	opString
	opText // a string after its length, which needs no search but does not sort
	opTime
	opArray
	// These may be nil, and all begin with a pointer.
	opPointer
	opBytes
	opSlice
	opMap
)

func (o op) isScalar() bool { return o < opString }

type compiler struct {
	exact, unsorted, allFields bool
	// programs lets a type hold itself.
	programs map[reflect.Type]*program
	strings  int
}

func (c *compiler) compile(t reflect.Type) (*program, error) {
	if p, ok := c.programs[t]; ok {
		return p, nil
	}
	p := &program{typ: t, size: t.Size()}
	c.programs[t] = p
	return p, c.add(p, t, 0, 0)
}

// add appends the steps for a field of type t.
func (c *compiler) add(p *program, t reflect.Type, offset uintptr, mask byte) (err error) {
	s := step{mask: mask, exact: c.exact, offset: offset, size: t.Size(), typ: t}
	switch t.Kind() {
	case reflect.String:
		s.op, s.n = opString, c.strings
		c.strings++
		if c.unsorted {
			s.op = opText
		}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		s.op = opInt
		if s.size == 8 {
			s.op = opInt64
		}
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		s.op = opUint
	case reflect.Bool:
		s.op = opBool
	case reflect.Float32:
		s.op = opFloat32
	case reflect.Float64:
		s.op = opFloat64
	case reflect.Struct:
		if !t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
			return c.addStruct(p, t, offset, mask)
		}
		s.op = opTime
	case reflect.Array:
		s.op, s.n = opArray, t.Len()
		s.elem, err = c.compile(t.Elem())
	case reflect.Pointer:
		s.op = opPointer
		s.elem, err = c.compile(t.Elem())
	case reflect.Slice:
		s.op = opSlice
		if t.Elem().Kind() == reflect.Uint8 {
			s.op = opBytes
		}
		s.elem, err = c.compile(t.Elem())
	case reflect.Map:
		s.op = opMap
		if s.key, err = c.compile(t.Key()); err == nil {
			s.elem, err = c.compile(t.Elem())
		}
	default:
		err = fmt.Errorf("%s has no built-in encoding", t)
	}
	p.steps = append(p.steps, s)
	return err
}

func (c *compiler) addStruct(p *program, t reflect.Type, offset uintptr, mask byte) error {
	switch {
	case t.PkgPath() == "unique":
		return fmt.Errorf("%s means nothing in another process", t)
	case t.NumField() == 3 && t.Field(0).Type == reflect.TypeFor[Choice]():
		return c.addChoice(p, t, offset, mask)
	}
	for f := range t.Fields() {
		if err := c.addField(p, f, offset, mask); err != nil {
			return err
		}
	}
	return nil
}

// addChoice puts a step before each of the two values, which skips that value.
func (c *compiler) addChoice(p *program, t reflect.Type, offset uintptr, mask byte) error {
	for i, skipping := range []op{opChoice, opSkip} {
		at := len(p.steps)
		p.steps = append(p.steps, step{op: skipping, mask: mask, offset: offset})
		if err := c.addField(p, t.Field(1+i), offset, mask); err != nil {
			return err
		}
		p.steps[at].n = len(p.steps) - at - 1
		if skipping == opChoice {
			p.steps[at].n++ // the opSkip that follows
		}
	}
	return nil
}

func (c *compiler) addField(p *program, f reflect.StructField, offset uintptr, mask byte) error {
	tag := f.Tag.Get("heddle")
	if c.allFields {
		tag = ""
	}
	switch {
	case tag == "-" || f.Name == "_":
		return nil
	case tag == "desc":
		if !c.unsorted {
			mask = ^mask
		}
	case tag != "":
		return fmt.Errorf(`field %s: the tag heddle:%q is neither "desc" nor "-"`, f.Name, tag)
	}
	if err := c.add(p, f.Type, offset+f.Offset, mask); err != nil {
		return fmt.Errorf("field %s: %w", f.Name, err)
	}
	return nil
}

// A slice is the header of a slice of any type.
type slice struct {
	data     unsafe.Pointer
	len, cap int
}

func (p *program) at(first unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(i)*p.size)
}
