package ordered

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"time"
	"unsafe"

	"github.com/heddle/heddle/internal/base/blocks"
)

var errShort = errors.New("the encoding is cut short")

// A decoder reads false once its data has ended, which ends every loop. Its
// methods take a mask, which has all bits set if what they read is inverted.
type decoder struct {
	data []byte
	pos  int
	err  error
	// strings, unless it is nil, has an allocator for each string field.
	strings []blocks.Strings
	last    window
}

// decodeScalars takes steps while they are scalars and data's capacity has a window for them.
// It returns how many it took, and their size, which is beyond data if that is cut short. Its
// loop calls nothing, and so keeps its variables in registers.
func decodeScalars(steps []step, base unsafe.Pointer, data []byte, outer byte) (i, pos int) {
	for ; i < len(steps) && steps[i].op.isScalar() && pos+windowSize <= cap(data); i++ {
		s := &steps[i]
		w, field, mask, size := (*window)(data[pos:pos+windowSize]), unsafe.Add(base, s.offset), outer^s.mask, 8
		switch s.op {
		case opInt64:
			*(*uint64)(field), size = w.integer(mask)
		case opChoice, opBool:
			size = 1
			if w[0] != mask {
				*(*bool)(field) = true
				i += s.n
			}
		case opSkip:
			i, size = i+s.n, 0
		case opInt, opUint:
			var n uint64
			n, size = w.integer(mask)
			store(field, s.size, n)
		case opFloat32:
			*(*float32)(field) = float32(wordFloat(binary.BigEndian.Uint64(w[:]) ^ uint64(int8(mask))))
		default:
			*(*float64)(field) = wordFloat(binary.BigEndian.Uint64(w[:]) ^ uint64(int8(mask)))
		}
		pos += size
	}
	return i, pos
}

// decode fills the zero value at base, which it must not let escape.
func (d *decoder) decode(steps []step, base unsafe.Pointer, outer byte) {
	for i := 0; i < len(steps); i++ {
		s := &steps[i]
		switch field, mask := unsafe.Add(base, s.offset), outer^s.mask; {
		case s.op == opText:
			*(*string)(field) = d.text(s.n)
		case s.op.isScalar():
			taken, size := decodeScalars(steps[i:], base, d.padded(), outer)
			d.skip(size)
			i += taken - 1
		case s.op == opString:
			*(*string)(field) = d.string(s.n, mask)
		case s.op == opTime:
			*(*time.Time)(field) = d.time(s.exact, mask)
		case s.op == opArray:
			for n := range s.n {
				d.decode(s.elem.steps, s.elem.at(field, n), mask)
			}
		case !s.exact && s.op != opPointer, d.bool(mask):
			d.reference(s, field, mask)
		}
	}
}

// padded returns the next bytes, with capacity for a window. Those beyond the data may be any.
func (d *decoder) padded() []byte {
	if d.pos+windowSize <= cap(d.data) {
		return d.data[d.pos:]
	}
	copy(d.last[:], d.data[d.pos:])
	return d.last[:]
}

func (d *decoder) skip(n int) {
	d.pos += n
	if d.pos > len(d.data) {
		d.pos, d.err = len(d.data), errShort
	}
}

func (d *decoder) reference(s *step, field unsafe.Pointer, mask byte) {
	switch s.op {
	case opPointer:
		target := reflect.New(s.elem.typ).UnsafePointer()
		d.decode(s.elem.steps, target, mask)
		*(*unsafe.Pointer)(field) = target
	case opBytes:
		*(*[]byte)(field) = d.bytes(mask)
	case opSlice:
		list := reflect.New(s.typ).Elem()
		list.Grow(1) // so that it is not nil
		for n := 0; d.bool(mask); n++ {
			list.Grow(1)
			list.SetLen(n + 1)
			d.decode(s.elem.steps, s.elem.at(list.UnsafePointer(), n), mask)
		}
		*(*slice)(field) = slice{list.UnsafePointer(), list.Len(), list.Cap()}
	default:
		m := reflect.MakeMap(s.typ)
		for d.bool(mask) {
			key, value := reflect.New(s.key.typ), reflect.New(s.elem.typ)
			d.decode(s.key.steps, key.UnsafePointer(), mask)
			d.decode(s.elem.steps, value.UnsafePointer(), mask)
			m.SetMapIndex(key.Elem(), value.Elem())
		}
		*(*unsafe.Pointer)(field) = m.UnsafePointer()
	}
}

func (d *decoder) byte(mask byte) byte {
	if d.pos >= len(d.data) {
		d.err = errShort
		return 0
	}
	d.pos++
	return d.data[d.pos-1] ^ mask
}

func (d *decoder) bool(mask byte) bool { return d.byte(mask) != 0 }

// window returns the next bytes, of which those beyond the data may be any.
func (d *decoder) window() *window { return (*window)(d.padded()[:windowSize]) }

func (d *decoder) text(field int) string {
	length, size := d.window().integer(0)
	d.skip(size)
	if length > uint64(len(d.data)-d.pos) {
		d.pos, d.err = len(d.data), errShort
		return ""
	}
	text := d.data[d.pos:][:length]
	d.pos += len(text)
	if d.strings == nil {
		return string(text)
	}
	return d.strings[field].String(text)
}

func (d *decoder) string(field int, mask byte) string {
	if rest := d.data[d.pos:]; mask == 0 && d.strings != nil {
		if end := bytes.IndexByte(rest, 0); end >= 0 && end+1 < len(rest) && rest[end+1] == stringEnds {
			d.pos += end + 2
			return d.strings[field].String(rest[:end])
		}
	}
	own := d.bytes(mask)
	return unsafe.String(unsafe.SliceData(own), len(own))
}

// bytes returns a copy, which is not nil.
func (d *decoder) bytes(mask byte) []byte {
	own := []byte{}
	for more := true; more; {
		rest := d.data[d.pos:]
		zero := bytes.IndexByte(rest, mask)
		if zero < 0 {
			d.pos, d.err = len(d.data), errShort
			break
		}
		own = append(own, rest[:zero]...)
		d.pos += zero + 1
		more = d.byte(mask) == stringGoesOn
		if more {
			own = append(own, mask)
		}
	}
	if mask != 0 {
		invert(own)
	}
	return own
}

func (d *decoder) time(exact bool, mask byte) time.Time {
	seconds, size := d.window().integer(mask)
	d.skip(size)
	nanos, size := d.window().integer(mask)
	d.skip(size)
	t := time.Unix(int64(seconds), int64(nanos)).UTC()
	if !exact {
		return t
	}
	offset, size := d.window().integer(mask)
	d.skip(size)
	if offset != 0 {
		return t.In(time.FixedZone("", int(offset)))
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
