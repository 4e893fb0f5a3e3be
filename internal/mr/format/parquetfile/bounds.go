package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxBoundBytes keeps long values out of the footer, which is in memory until the file ends.
	maxBoundBytes = 1 << 10
	// indexEntryBytes is about what the page index takes for a page, apart from bounds that are bytes.
	indexEntryBytes = 64
)

// bounds are the least and greatest values of a column's chunk and of each of its
// pages, by which other programs skip them.
type bounds struct {
	typ         parquet.Type
	pages       parquet.ColumnIndexer
	least, most parquet.Value
	nulls       int64
	// unknown says that no bounds are written.
	unknown bool
	// memory is what the page index holds. It has whole bounds until the chunk ends.
	memory int
}

func newBounds(t parquet.Type) bounds {
	return bounds{typ: t, pages: t.NewColumnIndexer(parquet.DefaultColumnIndexSizeLimit), unknown: !hasOrder(t)}
}

func hasOrder(t parquet.Type) bool {
	if logical := t.LogicalType(); logical != nil {
		switch logical.Value.(type) {
		case *format.GeometryType, *format.GeographyType:
			return false
		}
	}
	converted := t.ConvertedType()
	return converted == nil || *converted != deprecated.Interval
}

// addPage returns the page's bounds, which last as long as its values.
func (b *bounds) addPage(p *page, plain encoding.Values) (least, most parquet.Value) {
	nulls := int64(p.count - p.present)
	b.nulls += nulls
	b.memory += indexEntryBytes
	if b.unknown {
		return least, most
	}
	if p.present > 0 {
		if b.typ.Kind() == parquet.ByteArray {
			low, high := byteArrayBounds(&p.values, p.present)
			least, most = parquet.ByteArrayValue(low), parquet.ByteArrayValue(high)
		} else {
			least, most, _ = b.typ.NewPage(0, p.present, plain).Bounds()
			least, most = withZeroSign(least, -1), withZeroSign(most, +1)
		}
		b.unknown = hasNaN(plain) || max(lengthOf(least), lengthOf(most)) > maxBoundBytes
		if b.unknown {
			return least, most
		}
		b.memory += lengthOf(least) + lengthOf(most)
		if b.least.IsNull() || b.typ.Compare(least, b.least) < 0 {
			b.least = least.Clone()
		}
		if b.most.IsNull() || b.typ.Compare(most, b.most) > 0 {
			b.most = most.Clone()
		}
	}
	b.pages.IndexPage(int64(p.count), nulls, least.Clone(), most.Clone())
	return least, most
}

// byteArrayBounds compares whole values only if their first 16 bytes are not between those of the bounds.
func byteArrayBounds(v *values, count int) (least, most []byte) {
	least, most = v.bytes(0), v.bytes(0)
	low, high := prefixOf(least), prefixOf(most)
	for i := 1; i < count; i++ {
		value := v.data[v.offsets[i]:v.offsets[i+1]]
		switch prefix := prefixOf(value); {
		case low.less(prefix) && prefix.less(high):
		case bytes.Compare(value, least) < 0:
			least, low = value, prefix
		case bytes.Compare(value, most) > 0:
			most, high = value, prefix
		}
	}
	return least, most
}

// A prefix is the first 16 bytes of a value, filled up with zeros, as a number.
type prefix struct{ high, low uint64 }

func prefixOf(value []byte) prefix {
	n := uint(len(value))
	if cap(value) < 16 {
		value = append(make([]byte, 0, 16), value...)
	}
	// Bytes past the value's end are loaded and masked, which takes no branch on its length.
	value = value[:16]
	return prefix{
		binary.BigEndian.Uint64(value) &^ (math.MaxUint64 >> (8 * n)),
		binary.BigEndian.Uint64(value[8:]) &^ (math.MaxUint64 >> (8 * (max(n, 8) - 8))),
	}
}

func (p prefix) less(q prefix) bool {
	_, borrow := bits.Sub64(p.low, q.low, 0)
	_, borrow = bits.Sub64(p.high, q.high, borrow)
	return borrow != 0
}

// hasNaN matters because Spark and DuckDB take NaN to be greater than any bound.
func hasNaN(plain encoding.Values) bool {
	switch plain.Kind() {
	case encoding.Float:
		return slices.ContainsFunc(plain.Float(), func(n float32) bool { return math.IsNaN(float64(n)) })
	case encoding.Double:
		return slices.ContainsFunc(plain.Double(), math.IsNaN)
	}
	return false
}

// withZeroSign gives a float that is zero a sign. The format wants -0 as a least value and +0
// as a greatest, since some programs order the two, and a page may have both.
func withZeroSign(v parquet.Value, sign float64) parquet.Value {
	switch zero := math.Copysign(0, sign); {
	case v.Kind() == parquet.Float && v.Float() == 0:
		return parquet.FloatValue(float32(zero))
	case v.Kind() == parquet.Double && v.Double() == 0:
		return parquet.DoubleValue(zero)
	}
	return v
}

// lengthOf is zero for a value that is not bytes.
func lengthOf(v parquet.Value) int {
	if v.Kind() != parquet.ByteArray && v.Kind() != parquet.FixedLenByteArray {
		return 0
	}
	return len(v.ByteArray())
}

func (b *bounds) statistics() format.Statistics {
	if b.unknown || b.least.IsNull() {
		return format.Statistics{NullCount: b.nulls}
	}
	// An empty string is a bound too, so its bytes are not nil.
	return format.Statistics{NullCount: b.nulls, MinValue: b.least.AppendBytes([]byte{}), MaxValue: b.most.AppendBytes([]byte{})}
}
