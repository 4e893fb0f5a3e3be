package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// writing returns an open writer that has the least memory, and has taken the rows.
func writing[R any](t *testing.T, file io.Writer, rows ...R) *Writer {
	t.Helper()
	stored, err := table.TypeOf(reflect.TypeFor[R](), "parquet")
	if err != nil {
		t.Fatal(err)
	}
	current := new(R)
	w, err := NewWriter(file, table.SourceOf(reflect.ValueOf(current).Elem(), stored, "parquet"))
	if err != nil {
		t.Fatal(err)
	}
	err = w.SetMemory(w.LeastMemory())
	for _, row := range rows {
		*current = row
		err = errors.Join(err, w.Write())
	}
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func written[R any](t *testing.T, rows ...R) *parquet.File {
	t.Helper()
	var content bytes.Buffer
	if err := writing(t, &content, rows...).Close(); err != nil {
		t.Fatal(err)
	}
	file, err := parquet.OpenFile(bytes.NewReader(content.Bytes()), int64(content.Len()))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestABoundOfZeroCoversBothZeros(t *testing.T) {
	type row struct {
		Single float32
		Double float64
	}
	negative := row{float32(math.Copysign(0, -1)), math.Copysign(0, -1)}
	for _, rows := range [][]row{{{}, negative}, {negative, {}}} {
		file := written(t, rows...)
		for i, chunk := range file.RowGroups()[0].ColumnChunks() {
			index, err := chunk.ColumnIndex()
			if err != nil {
				t.Fatal(err)
			}
			stats, kind := file.Metadata().RowGroups[0].Columns[i].MetaData.Statistics, chunk.Type().Kind()
			got := fmt.Sprint(kind.Value(stats.MinValue), kind.Value(stats.MaxValue), index.MinValue(0), index.MaxValue(0))
			if got != "-0 0 -0 0" {
				t.Errorf("column %d of %v: the chunk and its page have the bounds %s", i, rows, got)
			}
		}
	}
}

func TestTypesWithNoOrderHaveNoBounds(t *testing.T) {
	type row struct {
		Interval  [12]byte `parquet:",interval"`
		Geometry  []byte   `parquet:",geometry"`
		Geography []byte   `parquet:",geography"`
	}
	for _, chunk := range written(t, row{[12]byte{1}, []byte{1}, []byte{1}}).Metadata().RowGroups[0].Columns {
		if stats := chunk.MetaData.Statistics; stats.MinValue != nil || stats.MaxValue != nil || chunk.ColumnIndexLength > 0 {
			t.Errorf("%s has the bounds %x and %x", chunk.MetaData.PathInSchema, stats.MinValue, stats.MaxValue)
		}
	}
}

func liveBytes() int64 {
	runtime.GC()
	runtime.GC() // A pool keeps its buffers through one collection.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// A task may have hundreds of writers open, and counts only the memory that it gives them.
func TestAWriterDoesNotKeepALargeRow(t *testing.T) {
	type inner struct{ Text string }
	type row struct {
		Text  string
		Bytes []byte
		List  []inner
		Map   map[string]*inner
	}
	const size = 4 << 20
	large := func() string { return strings.Repeat("x", size) }
	before := liveBytes()
	w := writing(t, io.Discard, row{large(), []byte(large()), []inner{{large()}}, map[string]*inner{large(): {large()}}})
	if held := liveBytes() - before; held > w.LeastMemory() {
		t.Errorf("it holds %d bytes, and was given %d", held, w.LeastMemory())
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestThePageIndexCountsAsMemory(t *testing.T) {
	type row struct{ Text string }
	before := liveBytes()
	// With a dictionary, each page is far smaller than its bounds.
	w := writing(t, io.Discard, slices.Repeat([]row{{strings.Repeat("x", maxBoundBytes)}}, 20_000)...)
	if held := liveBytes() - before; held > 2*w.LeastMemory() {
		t.Errorf("it holds %d bytes, and was given %d", held, w.LeastMemory())
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestMoreRowGroupsThanTheFooterCanNumberAreRefused(t *testing.T) {
	w := writing(t, io.Discard, struct{ N int64 }{1})
	w.footer.RowGroups = slices.Grow(w.footer.RowGroups, parquet.MaxRowGroups)[:parquet.MaxRowGroups]
	if err := w.Close(); !errors.Is(err, parquet.ErrTooManyRowGroups) {
		t.Errorf("the writer closed with %v", err)
	}
}
