package ordered

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// append encodes the value at p. It must not let p escape, or every record
// would be copied to the heap.
func (s *shape) append(dst []byte, p unsafe.Pointer, exact bool) []byte {
	switch s.kind {
	case reflect.String:
		return appendString(dst, *(*string)(p))
	case reflect.Bool:
		return appendBool(dst, *(*bool)(p))
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		unused := 64 - 8*s.size
		return appendInt(dst, int64(load(p, s.size)<<unused)>>unused)
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return appendUint(dst, load(p, s.size))
	case reflect.Float32:
		return binary.BigEndian.AppendUint64(dst, FloatWord(float64(*(*float32)(p)), exact))
	case reflect.Float64:
		return binary.BigEndian.AppendUint64(dst, FloatWord(*(*float64)(p), exact))
	case timeKind:
		return appendTime(dst, *(*time.Time)(p), exact)
	case reflect.Struct:
		for _, f := range s.fields {
			start := len(dst)
			dst = f.append(dst, unsafe.Add(p, f.offset), exact)
			if f.descending {
				invert(dst[start:])
			}
		}
		return dst
	case reflect.Array:
		for i := range s.length {
			dst = s.elem.append(dst, s.elem.at(p, i), exact)
		}
		return dst
	default:
		return s.appendReference(dst, p, exact)
	}
}

// appendReference encodes the kinds that may be nil. All begin with a pointer.
func (s *shape) appendReference(dst []byte, p unsafe.Pointer, exact bool) []byte {
	target := *(*unsafe.Pointer)(p)
	if exact || s.kind == reflect.Pointer {
		dst = appendBool(dst, target != nil)
		if target == nil {
			return dst
		}
	}
	switch s.kind {
	case reflect.Pointer:
		return s.elem.append(dst, target, exact)
	case bytesKind:
		return appendString(dst, unsafe.String((*byte)(target), (*slice)(p).len))
	case reflect.Slice:
		for i := range (*slice)(p).len {
			dst = s.elem.append(appendBool(dst, true), s.elem.at(target, i), exact)
		}
	default:
		for _, entry := range s.entries(target, exact) {
			dst = append(appendBool(dst, true), entry...)
		}
	}
	return appendBool(dst, false)
}

// entries encodes those of a map, in order.
func (s *shape) entries(m unsafe.Pointer, exact bool) (entries [][]byte) {
	key, value := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	for each := reflect.NewAt(s.typ, unsafe.Pointer(&m)).Elem().MapRange(); each.Next(); {
		key.Elem().SetIterKey(each)
		value.Elem().SetIterValue(each)
		entries = append(entries, s.elem.append(s.key.append(nil, key.UnsafePointer(), exact), value.UnsafePointer(), exact))
	}
	slices.SortFunc(entries, bytes.Compare)
	return entries
}

func appendTime(dst []byte, t time.Time, exact bool) []byte {
	dst = appendUint(appendInt(dst, t.Unix()), uint64(t.Nanosecond()))
	if _, offset := t.Zone(); exact {
		return appendInt(dst, int64(offset))
	}
	return dst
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
