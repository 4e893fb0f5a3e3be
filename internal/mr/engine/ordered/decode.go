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

// A decoder reads zeros once its data has ended, which ends every loop. Its
// methods take a mask, which has all bits set if what they read is inverted.
type decoder struct {
	data []byte
	pos  int
	err  error
	// strings, unless it is nil, has an allocator for each string field.
	strings []blocks.Strings
}

// decode fills the zero value at base, which it must not let escape.
func (d *decoder) decode(p *program, base unsafe.Pointer, outer byte) {
	steps := p.steps
	for i := 0; i < len(steps); i++ {
		s := &steps[i]
		field, mask := unsafe.Add(base, s.offset), outer^s.mask
		switch s.op {
		case opString:
			*(*string)(field) = d.string(s.n, mask)
		case opInt64:
			*(*uint64)(field) = d.integer(mask)
		case opInt, opUint:
			store(field, s.size, d.integer(mask))
		case opBool:
			*(*bool)(field) = d.bool(mask)
		case opFloat32:
			*(*float32)(field) = float32(wordFloat(d.word(8, mask)))
		case opFloat64:
			*(*float64)(field) = wordFloat(d.word(8, mask))
		case opTime:
			*(*time.Time)(field) = d.time(s.exact, mask)
		case opChoice:
			if d.bool(mask) {
				*(*bool)(field) = true
				i += s.n
			}
		case opSkip:
			i += s.n
		case opArray:
			for n := range s.n {
				d.decode(s.elem, s.elem.at(field, n), mask)
			}
		default:
			if mayBeNil := s.exact || s.op == opPointer; !mayBeNil || d.bool(mask) {
				d.reference(s, field, mask)
			}
		}
	}
}

func (d *decoder) reference(s *step, field unsafe.Pointer, mask byte) {
	switch s.op {
	case opPointer:
		target := reflect.New(s.elem.typ).UnsafePointer()
		d.decode(s.elem, target, mask)
		*(*unsafe.Pointer)(field) = target
	case opBytes:
		*(*[]byte)(field) = d.bytes(mask)
	case opSlice:
		list := reflect.New(s.typ).Elem()
		list.Grow(1) // so that it is not nil
		for n := 0; d.bool(mask); n++ {
			list.Grow(1)
			list.SetLen(n + 1)
			d.decode(s.elem, s.elem.at(list.UnsafePointer(), n), mask)
		}
		*(*slice)(field) = slice{list.UnsafePointer(), list.Len(), list.Cap()}
	default:
		m := reflect.MakeMap(s.typ)
		for d.bool(mask) {
			key, value := reflect.New(s.key.typ), reflect.New(s.elem.typ)
			d.decode(s.key, key.UnsafePointer(), mask)
			d.decode(s.elem, value.UnsafePointer(), mask)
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

// word reads from 1 to 8 bytes. If the data has the capacity it loads all 8, since
// sizes vary too much to branch on.
func (d *decoder) word(size int, mask byte) (word uint64) {
	if at := d.pos; at+size <= len(d.data) && at+8 <= cap(d.data) {
		d.pos += size
		return (binary.BigEndian.Uint64(d.data[at:at+8]) ^ uint64(int8(mask))) >> ((64 - 8*size) & 63)
	}
	for range size {
		word = word<<8 | uint64(d.byte(mask))
	}
	return word
}

func (d *decoder) integer(mask byte) uint64 {
	first := d.byte(mask)
	negative := ^(int8(first) >> 7) // all bits or none
	first ^= byte(negative)
	if first <= lastOneByte {
		return uint64(first-zeroByte) ^ uint64(negative)
	}
	return d.word(int(first-lastOneByte), mask^byte(negative)) ^ uint64(negative)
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
	t := time.Unix(int64(d.integer(mask)), int64(d.integer(mask))).UTC()
	if exact {
		if offset := int(d.integer(mask)); offset != 0 {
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
