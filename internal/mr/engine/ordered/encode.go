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
	return appendScalars(dst, p.steps, base)
}

// appendScalars takes turns with appendOthers until the steps are done. Its loop
// calls nothing, and so keeps its variables in registers.
func appendScalars(dst []byte, steps []step, base unsafe.Pointer) []byte {
	for i := 0; i < len(steps); i++ {
		s, end := &steps[i], len(dst)
		if !s.op.isScalar() || cap(dst)-end < windowSize {
			return appendOthers(dst, steps[i:], base)
		}
		w, field, mask := (*window)(dst[end:end+windowSize]), unsafe.Add(base, s.offset), uint64(int8(s.mask))
		switch s.op {
		case opInt64:
			n := *(*int64)(field)
			end += w.putInteger(uint64(n^n>>63), uint64(n>>63)^mask)
		case opChoice, opBool:
			w[0] = *(*byte)(field) ^ s.mask
			end++
			if *(*bool)(field) {
				i += s.n
			}
		case opSkip:
			i += s.n
		case opInt:
			unused := (64 - 8*s.size) & 63
			n := int64(load(field, s.size)<<unused) >> unused
			end += w.putInteger(uint64(n^n>>63), uint64(n>>63)^mask)
		case opUint:
			end += w.putInteger(load(field, s.size), mask)
		case opFloat32:
			binary.BigEndian.PutUint64(w[:], floatWord(float64(*(*float32)(field)), s.exact)^mask)
			end += 8
		default:
			binary.BigEndian.PutUint64(w[:], floatWord(*(*float64)(field), s.exact)^mask)
			end += 8
		}
		dst = dst[:end]
	}
	return dst
}

func appendOthers(dst []byte, steps []step, base unsafe.Pointer) []byte {
	for i := range steps {
		s, start := &steps[i], len(dst)
		switch field := unsafe.Add(base, s.offset); {
		case s.op == opText:
			text := *(*string)(field)
			dst = append(appendInt(dst, int64(len(text))), text...)
		case s.op == opString:
			dst = appendString(dst, *(*string)(field))
		case s.op.isScalar():
			return appendScalars(slices.Grow(dst, windowSize), steps[i:], base)
		case s.op == opTime:
			dst = appendTime(dst, *(*time.Time)(field), s.exact)
		case s.op == opArray:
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
	offset := 0
	if t.Location() != time.UTC {
		_, offset = t.Zone()
	}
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
