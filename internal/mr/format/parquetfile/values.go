package parquetfile

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/base/blocks"
	"github.com/heddle/heddle/internal/mr/format/table"
)

const (
	secondsPerDay = 24 * 60 * 60
	// unixJulianDay is the number that INT96 gives to 1970-01-01.
	unixJulianDay = 2440588
)

// values lie end to end, as in the plain encoding. Those of varying length have offsets.
type values struct {
	data    []byte
	offsets []uint32
	// width is that of a value that is bytes, if it is fixed. Otherwise each has prefix bytes before it.
	width, prefix int
}

// start returns where a value that is bytes begins, with its prefix, which is where the one before ends.
func (v *values) start(i int) int {
	if v.width > 0 {
		return i * v.width
	}
	return int(v.offsets[i])
}

func (v *values) bytes(i int) []byte { return v.data[v.start(i)+v.prefix : v.start(i+1)] }

func (v *values) has(count int, t parquet.Type) bool {
	switch t.Kind() {
	case parquet.ByteArray:
		return count < len(v.offsets) && int(v.offsets[count]) <= len(v.data)
	case parquet.FixedLenByteArray:
		return v.width > 0 && count*v.width <= len(v.data)
	}
	return count*t.Length() <= 8*len(v.data) // These lengths are in bits.
}

// plainOffsets finds up to count byte arrays in the plain encoding, where each follows its length.
func plainOffsets(offsets []uint32, data []byte, count int) []uint32 {
	offsets = append(slices.Grow(offsets[:0], 1+min(count, len(data)/4)), 0)
	for at := 0; len(offsets) <= count && at+4 <= len(data); {
		at += 4 + int(binary.LittleEndian.Uint32(data[at:]))
		if at > len(data) {
			break
		}
		offsets = append(offsets, uint32(at))
	}
	return offsets
}

// A storage is how a page holds the values of a type.
type storage uint8

const (
	asNothing storage = iota
	asBool
	asInt32
	asUint32
	asInt64
	asInt96
	asFloat16
	asFloat32
	asFloat64
	asDecimalBytes
	asText
)

// numberStorages has the physical types whose storage does not depend on what they stand for.
var numberStorages = map[parquet.Kind]storage{
	parquet.Boolean: asBool, parquet.Int32: asInt32, parquet.Int64: asInt64, parquet.Int96: asInt96,
	parquet.Float: asFloat32, parquet.Double: asFloat64,
}

func storageOf(t *table.Type, physical parquet.Kind) storage {
	switch number, isNumber := numberStorages[physical]; {
	case t.Kind == table.Null || t.Kind == table.Unsupported:
		return asNothing
	case t.Kind == table.Uint && physical == parquet.Int32:
		return asUint32
	case isNumber:
		return number
	case t.Kind == table.Decimal:
		return asDecimalBytes
	case t.Kind == table.Float:
		return asFloat16
	}
	return asText
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// A converter turns the values of one column's pages into those of package table.
type converter struct {
	storage storage
	strings blocks.Strings
}

// convert replaces dst with n values of src, from the one at first.
func (c *converter) convert(dst *table.Values, src *values, first, n int) {
	switch s := c.storage; s {
	case asNothing:
	case asFloat16, asFloat32, asFloat64:
		dst.Floats = resized(dst.Floats, n)
		s.convertFloats(dst.Floats, src.data, first)
	case asText:
		clear(dst.Texts[min(n, len(dst.Texts)):])
		dst.Texts = resized(dst.Texts, n)
		for i := range dst.Texts {
			dst.Texts[i] = c.strings.String(src.bytes(first + i))
		}
	case asDecimalBytes:
		convertDecimals(dst, src, first, n)
	case asInt96:
		dst.Ints, dst.Nanos = resized(dst.Ints, n), resized(dst.Nanos, n)
		for i := range n {
			value := src.data[12*(first+i):]
			dst.Nanos[i] = int64(binary.LittleEndian.Uint64(value))
			dst.Ints[i] = (int64(int32(binary.LittleEndian.Uint32(value[8:]))) - unixJulianDay) * secondsPerDay
		}
	default:
		dst.Ints = resized(dst.Ints, n)
		s.convertInts(dst.Ints, src.data, first)
	}
}

func (s storage) convertInts(dst []int64, data []byte, first int) {
	switch s {
	case asBool:
		for i := range dst {
			dst[i] = int64(data[(first+i)/8] >> ((first + i) % 8) & 1)
		}
	case asInt32:
		data = data[4*first:]
		for i := range dst {
			dst[i] = int64(int32(binary.LittleEndian.Uint32(data[4*i : 4*i+4])))
		}
	case asUint32:
		data = data[4*first:]
		for i := range dst {
			dst[i] = int64(binary.LittleEndian.Uint32(data[4*i : 4*i+4]))
		}
	default:
		data = data[8*first:]
		for i := range dst {
			dst[i] = int64(binary.LittleEndian.Uint64(data[8*i : 8*i+8]))
		}
	}
}

func (s storage) convertFloats(dst []float64, data []byte, first int) {
	switch s {
	case asFloat16:
		for i := range dst {
			dst[i] = float16(binary.LittleEndian.Uint16(data[2*(first+i):]))
		}
	case asFloat32:
		data = data[4*first:]
		for i := range dst {
			dst[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i : 4*i+4])))
		}
	default:
		data = data[8*first:]
		for i := range dst {
			dst[i] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i : 8*i+8]))
		}
	}
}

func convertDecimals(dst *table.Values, src *values, first, n int) {
	dst.Ints, dst.Bigs = resized(dst.Ints, n), nil
	var v table.Value
	for i := range n {
		v.SetDecimalBytes(src.bytes(first + i))
		if v.Big != nil && dst.Bigs == nil {
			dst.Bigs = make([]*big.Int, n)
		}
		dst.Ints[i] = v.Int
		if v.Big != nil {
			dst.Bigs[i] = v.Big
		}
	}
}

// float16 has a sign, five bits of exponent and ten of fraction.
func float16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&0x1f), float64(bits&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(0x400+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}
