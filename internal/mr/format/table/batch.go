package table

import (
	"math/big"
	"reflect"
	"slices"
)

const (
	// MaxBatch is the most rows that are read at once.
	MaxBatch = 512
	// batchBytes keeps a batch of wide structs in the processor's cache.
	batchBytes = 24 << 10
)

// Values are scalars of one [Type]. Each slice is a field of their [Value], and is
// empty if none of them needs that field.
type Values struct {
	Ints, Nanos []int64
	Floats      []float64
	Texts       []string
	Bigs        []*big.Int
}

// Load puts the value at i in v, which has held no other type.
func (s *Values) Load(i int, v *Value) {
	switch {
	case len(s.Texts) > 0:
		v.Text = s.Texts[i]
	case len(s.Floats) > 0:
		v.Float = s.Floats[i]
	case len(s.Nanos) > 0:
		v.Int, v.Nanos = s.Ints[i], s.Nanos[i]
	case len(s.Bigs) > 0:
		v.Int, v.Big = s.Ints[i], s.Bigs[i]
	case len(s.Ints) > 0:
		v.Int, v.Big = s.Ints[i], nil
	}
}

// A Vector is one column of several rows. Each row has the index of its value, or
// -1 for a null, so that a dictionary is converted once for all its rows.
type Vector struct {
	Indexes []int32
	*Values
}

// ColumnarRows are [Rows] whose scalar fields are each a [VectorSource].
type ColumnarRows interface {
	Rows
	// Left counts the rows after this one that have its Offset.
	Left() int64
	// Skip is n calls of Next, for no more rows than are left.
	Skip(n int)
}

// A VectorSource is a [Source] that can hand out the values of several rows at once.
type VectorSource interface {
	Source
	// Ready returns how many of the next most rows Peek can give. It is zero if the
	// next needs Next, which may then have an error to report.
	Ready(most int) int
	// Peek returns n rows that are ready. They last until any other call.
	Peek(n int) Vector
	// Skip passes over n rows that are ready.
	Skip(n int)
}

// A batch decodes rows column by column, which spares each value a call and reflection.
//
// It takes the common pairs of column and field, and the values that plainly fit. It ends
// before any other value, which the row's decoder then converts, or refuses with the reason.
type batch[R any] struct {
	rows    []R
	columns []batchColumn
	// rest decodes the other fields of a row, and is nil if there are none.
	rest decoder
	row  R
}

type batchColumn struct {
	source VectorSource
	offset uintptr
	copy   copier
}

func newBatch[R any](fields []fieldDecoder) *batch[R] {
	t := reflect.TypeFor[R]()
	b := &batch[R]{rows: make([]R, max(1, min(MaxBatch, batchBytes/max(1, t.Size()))))}
	rest := slices.DeleteFunc(slices.Clone(fields), func(f fieldDecoder) bool {
		offset, inRow := f.column.offsetIn(t)
		return inRow && (b.addColumn(f, offset) || b.addConstant(f))
	})
	if len(rest) > 0 {
		b.rest = structDecoder(rest)
	}
	return b
}

func (b *batch[R]) addColumn(f fieldDecoder, offset uintptr) bool {
	source, ok := f.source.(VectorSource)
	if !ok {
		return false
	}
	column := batchColumn{source: source, offset: offset, copy: copierOf(source.Type(), f.column.Type, f.column.Tag)}
	if column.copy == nil {
		return false
	}
	b.columns = append(b.columns, column)
	return true
}

// addConstant sets a field once for all batches, if the job cannot change it through a copy.
func (b *batch[R]) addConstant(f fieldDecoder) bool {
	t := f.column.Type
	if f.source != nil || t != timeType && !isInteger(t) && !isFloat(t) && t.Kind() != reflect.String && t.Kind() != reflect.Bool {
		return false
	}
	if f.decode(reflect.ValueOf(&b.rows[0]).Elem()) != nil {
		return false
	}
	for i := range b.rows {
		b.rows[i] = b.rows[0]
	}
	return true
}

// fill decodes up to most rows. doubtful counts those after them that are to be decoded singly.
func (b *batch[R]) fill(most int64) (rows []R, doubtful int) {
	ready := int(min(most, int64(len(b.rows))))
	for _, c := range b.columns {
		if ready = c.source.Ready(ready); ready == 0 {
			return nil, 1
		}
	}
	n := ready
	for _, c := range b.columns {
		n = c.copy(fieldsAt(b.rows[:n], c.offset), c.source.Peek(n))
	}
	for _, c := range b.columns {
		c.source.Skip(n)
	}
	return b.rows[:n], ready - n
}

// yieldRows hands over the rows of a batch, of which source is at the first.
func (b *batch[R]) yieldRows(rows []R, source ColumnarRows, yield func(R, int64) bool) (wanted bool, _ error) {
	offset := source.Offset()
	if b.rest == nil {
		source.Skip(len(rows) - 1)
		for i := range rows {
			if !yield(rows[i], offset) {
				return false, nil
			}
		}
		return true, nil
	}
	// The batch must not hold what rest adds, since decoders need targets that are zero.
	target := reflect.ValueOf(&b.row).Elem()
	for i := range rows {
		source.Skip(min(i, 1))
		b.row = rows[i]
		if err := b.rest(target); err != nil || !yield(b.row, offset) {
			return false, err
		}
	}
	return true, nil
}
