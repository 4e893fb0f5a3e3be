package ordered

import (
	"bytes"
	"errors"
	"reflect"
	"time"
	"unsafe"
)

var errShort = errors.New("the encoding is cut short")

// A decoder reads zeros once its data has ended, which ends every loop.
type decoder struct {
	data  []byte
	exact bool
	// mask has all bits set while what is read is inverted.
	mask byte
	err  error
}

// decode fills the zero value at p, which it must not let escape.
func (d *decoder) decode(s *shape, p unsafe.Pointer) {
	switch s.kind {
	case reflect.String:
		own := d.bytes()
		*(*string)(p) = unsafe.String(unsafe.SliceData(own), len(own))
	case reflect.Bool:
		*(*bool)(p) = d.bool()
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		store(p, s.size, d.integer())
	case reflect.Float32:
		*(*float32)(p) = float32(WordFloat(d.word(8)))
	case reflect.Float64:
		*(*float64)(p) = WordFloat(d.word(8))
	case timeKind:
		*(*time.Time)(p) = d.time()
	case reflect.Struct:
		mask := d.mask
		for _, f := range s.fields {
			if f.descending {
				d.mask = ^mask
			}
			d.decode(f.shape, unsafe.Add(p, f.offset))
			d.mask = mask
		}
	case reflect.Array:
		for i := range s.length {
			d.decode(s.elem, s.elem.at(p, i))
		}
	default:
		if mayBeNil := d.exact || s.kind == reflect.Pointer; !mayBeNil || d.bool() {
			d.reference(s, p)
		}
	}
}

func (d *decoder) reference(s *shape, p unsafe.Pointer) {
	switch s.kind {
	case reflect.Pointer:
		target := reflect.New(s.elem.typ).UnsafePointer()
		d.decode(s.elem, target)
		*(*unsafe.Pointer)(p) = target
	case bytesKind:
		*(*[]byte)(p) = d.bytes()
	case reflect.Slice:
		list := reflect.New(s.typ).Elem()
		list.Grow(1) // so that it is not nil
		for n := 0; d.bool(); n++ {
			list.Grow(1)
			list.SetLen(n + 1)
			d.decode(s.elem, s.elem.at(list.UnsafePointer(), n))
		}
		*(*slice)(p) = slice{list.UnsafePointer(), list.Len(), list.Cap()}
	default:
		m := reflect.MakeMap(s.typ)
		for d.bool() {
			key, value := reflect.New(s.key.typ), reflect.New(s.elem.typ)
			d.decode(s.key, key.UnsafePointer())
			d.decode(s.elem, value.UnsafePointer())
			m.SetMapIndex(key.Elem(), value.Elem())
		}
		*(*unsafe.Pointer)(p) = m.UnsafePointer()
	}
}

func (d *decoder) byte() byte {
	if len(d.data) == 0 {
		d.err = errShort
		return 0
	}
	b := d.data[0] ^ d.mask
	d.data = d.data[1:]
	return b
}

func (d *decoder) bool() bool { return d.byte() != 0 }

func (d *decoder) word(size int) (word uint64) {
	for range size {
		word = word<<8 | uint64(d.byte())
	}
	return word
}

func (d *decoder) integer() uint64 {
	switch first := d.byte(); {
	case first > lastOneByte:
		return d.word(int(first - lastOneByte))
	case first >= zeroByte:
		return uint64(first - zeroByte)
	case ^first <= lastOneByte:
		return ^uint64(^first - zeroByte)
	default:
		size := int(^first - lastOneByte)
		return ^uint64(0)<<(8*size) | d.word(size)
	}
}

// bytes returns a copy, which is not nil.
func (d *decoder) bytes() []byte {
	own := []byte{}
	for more := true; more; {
		zero := bytes.IndexByte(d.data, d.mask)
		if zero < 0 {
			d.data, d.err = nil, errShort
			break
		}
		own, d.data = append(own, d.data[:zero]...), d.data[zero+1:]
		more = d.byte() == stringGoesOn
		if more {
			own = append(own, d.mask)
		}
	}
	if d.mask != 0 {
		invert(own)
	}
	return own
}

func (d *decoder) time() time.Time {
	t := time.Unix(int64(d.integer()), int64(d.integer())).UTC()
	if d.exact {
		if offset := int(d.integer()); offset != 0 {
			return t.In(time.FixedZone("", offset))
		}
	}
	return t
}

func store(p unsafe.Pointer, size uintptr, n uint64) {
	switch size {
	case 1:
		*(*uint8)(p) = uint8(n)
	case 2:
		*(*uint16)(p) = uint16(n)
	case 4:
		*(*uint32)(p) = uint32(n)
	default:
		*(*uint64)(p) = n
	}
}
