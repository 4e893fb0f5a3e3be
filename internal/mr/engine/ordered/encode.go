package ordered

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// append encodes the value at base. It must not let base escape, or every record
// would be copied to the heap.
func (p *program) append(dst []byte, base unsafe.Pointer) []byte {
	steps := p.steps
	for i := 0; i < len(steps); i++ {
		s := &steps[i]
		field, start := unsafe.Add(base, s.offset), len(dst)
		switch s.op {
		case opString:
			dst = appendString(dst, *(*string)(field))
		case opInt64:
			dst = appendInt(dst, *(*int64)(field))
		case opInt:
			unused := 64 - 8*s.size
			dst = appendInt(dst, int64(load(field, s.size)<<unused)>>unused)
		case opUint:
			dst = appendInteger(dst, load(field, s.size), 0)
		case opBool:
			dst = appendBool(dst, *(*bool)(field))
		case opFloat32:
			dst = binary.BigEndian.AppendUint64(dst, floatWord(float64(*(*float32)(field)), s.exact))
		case opFloat64:
			dst = binary.BigEndian.AppendUint64(dst, floatWord(*(*float64)(field), s.exact))
		case opTime:
			dst = appendTime(dst, *(*time.Time)(field), s.exact)
		case opChoice:
			second := *(*bool)(field)
			dst = appendBool(dst, second)
			if second {
				i += s.n
			}
		case opSkip:
			i += s.n
		case opArray:
			for n := range s.n {
				dst = s.elem.append(dst, s.elem.at(field, n))
			}
		default:
			dst = s.appendReference(dst, field)
		}
		if s.mask != 0 {
			invert(dst[start:])
		}
	}
	return dst
}

// appendReference encodes the kinds that may be nil.
func (s *step) appendReference(dst []byte, field unsafe.Pointer) []byte {
	target := *(*unsafe.Pointer)(field)
	if s.exact || s.op == opPointer {
		dst = appendBool(dst, target != nil)
		if target == nil {
			return dst
		}
	}
	switch s.op {
	case opPointer:
		return s.elem.append(dst, target)
	case opBytes:
		return appendString(dst, unsafe.String((*byte)(target), (*slice)(field).len))
	case opSlice:
		for i := range (*slice)(field).len {
			dst = s.elem.append(appendBool(dst, true), s.elem.at(target, i))
		}
	default:
		for _, entry := range s.entries(target) {
			dst = append(appendBool(dst, true), entry...)
		}
	}
	return appendBool(dst, false)
}

// entries encodes those of a map, in order.
func (s *step) entries(m unsafe.Pointer) (entries [][]byte) {
	key, value := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	for each := reflect.NewAt(s.typ, unsafe.Pointer(&m)).Elem().MapRange(); each.Next(); {
		key.Elem().SetIterKey(each)
		value.Elem().SetIterValue(each)
		entries = append(entries, s.elem.append(s.key.append(nil, key.UnsafePointer()), value.UnsafePointer()))
	}
	slices.SortFunc(entries, bytes.Compare)
	return entries
}

func appendTime(dst []byte, t time.Time, exact bool) []byte {
	dst = appendInt(appendInt(dst, t.Unix()), int64(t.Nanosecond()))
	if !exact {
		return dst
	}
	_, offset := t.Zone()
	return appendInt(dst, int64(offset))
}

func load(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	default:
		return *(*uint64)(p)
	}
}
