package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
	"github.com/heddle/heddle/mapreduce/parquet"
)

func opened(t *testing.T, content string) *library.File {
	t.Helper()
	file, err := library.OpenFile(strings.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// writtenWithin gives the writer so much memory, as a task does.
func writtenWithin[R any](t *testing.T, memory int64, rows []R) string {
	t.Helper()
	var file bytes.Buffer
	w, err := parquet.Format[int, R]{}.NewWriter(&file)
	if err != nil {
		t.Fatal(err)
	}
	err = w.(interface{ SetMemory(int64) error }).SetMemory(memory)
	for _, row := range rows {
		err = errors.Join(err, w.Write(0, row))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// checkIndexes has the library seek to each page, and compares what it finds there with the footer and the page index.
func checkIndexes(t *testing.T, file *library.File) {
	t.Helper()
	for _, group := range file.RowGroups() {
		for _, chunk := range group.ColumnChunks() {
			if err := checkChunk(chunk.(*library.FileColumnChunk)); err != nil {
				t.Fatalf("column %d: %v", chunk.Column(), err)
			}
		}
	}
}

func checkChunk(chunk *library.FileColumnChunk) error {
	offsets, err := chunk.OffsetIndex()
	if err != nil {
		return err
	}
	least, most, bounded := chunk.Bounds()
	index, errIndex := chunk.ColumnIndex()
	pages, order := chunk.Pages(), chunk.Type().Compare
	defer pages.Close()
	var values, nulls int64
	for i := offsets.NumPages() - 1; i >= 0; i-- {
		if err := pages.SeekToRow(offsets.FirstRowIndex(i)); err != nil {
			return err
		}
		page, err := pages.ReadPage()
		if err != nil {
			return err
		}
		values, nulls = values+page.NumValues(), nulls+page.NumNulls()
		low, high, ok := page.Bounds()
		if ok && bounded && (order(least, low) > 0 || order(most, high) < 0) {
			return fmt.Errorf("page %d has %v to %v, outside the chunk's %v to %v", i, low, high, least, most)
		}
		if ok && bounded && (errIndex != nil || order(index.MinValue(i), low) > 0 || order(index.MaxValue(i), high) < 0) {
			return fmt.Errorf("page %d has %v to %v, outside its index: %w", i, low, high, errIndex)
		}
	}
	if values != chunk.NumValues() || nulls != chunk.NullCount() {
		return fmt.Errorf("the pages have %d values and %d nulls, and the footer %d and %d",
			values, nulls, chunk.NumValues(), chunk.NullCount())
	}
	return nil
}

func FuzzTheLibraryReadsWhatIsWritten(f *testing.F) {
	for seed := range 8 {
		f.Add(uint64(seed), uint16(1000*seed))
	}
	f.Fuzz(func(t *testing.T, seed uint64, n uint16) {
		random := rand.New(rand.NewPCG(seed, 0))
		want := mixedRows(random, int(n%8192))
		file := writtenWithin(t, 64<<10<<random.IntN(6), want)
		got, err := library.Read[mixed](strings.NewReader(file), int64(len(file)))
		if err != nil || len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("the library: %v: %.2000s", err, cmp.Diff(want, got))
		}
		if got, err := readAll[mixed](file, false); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: %.2000s", err, cmp.Diff(want, got))
		}
		checkIndexes(t, opened(t, file))
	})
}

func TestADictionaryIsKeptWhileValuesRepeat(t *testing.T) {
	type row struct {
		Few, Many, Later string
		Wide, Narrow     int64
		Null             *string
	}
	rows := make([]row, 100_000)
	for i := range rows {
		n := strconv.Itoa(i)
		rows[i] = row{Few: n[:1], Many: n, Later: strconv.Itoa(max(i, 50_000)), Wide: int64(i%5) << 40, Narrow: int64(i % 5)}
	}
	content := written(t, rows...)
	if got, err := library.Read[row](strings.NewReader(content), int64(len(content))); err != nil || !slices.Equal(got, rows) {
		t.Fatalf("read %d other rows: %v", len(got), err)
	}
	file := opened(t, content)
	checkIndexes(t, file)
	var got []string
	for _, chunk := range file.Metadata().RowGroups[0].Columns {
		var used []format.Encoding
		for _, pages := range chunk.MetaData.EncodingStats {
			if pages.PageType != format.DictionaryPage {
				used = append(used, pages.Encoding)
			}
		}
		got = append(got, fmt.Sprintf("%v %s", chunk.MetaData.DictionaryPageOffset > 0, used))
	}
	want := []string{
		"true [RLE_DICTIONARY]", "false [DELTA_LENGTH_BYTE_ARRAY]", "true [RLE_DICTIONARY DELTA_LENGTH_BYTE_ARRAY]",
		"true [RLE_DICTIONARY]", "false [DELTA_BINARY_PACKED]", "false [DELTA_LENGTH_BYTE_ARRAY]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBoundsAreRightOrAbsent(t *testing.T) {
	type row struct {
		Signed   int32
		Unsigned uint64
		Text     string
		Decimal  string `parquet:",decimal(0:20)"`
		NaN      float64
		Long     string
	}
	file := opened(t, written(t, row{-1, 1, "b", "-2", 1, "a"}, row{2, math.MaxUint64, "", "1", math.NaN(), strings.Repeat("b", 2000)}))
	var got []string
	for _, chunk := range file.Metadata().RowGroups[0].Columns {
		stats := chunk.MetaData.Statistics
		got = append(got, fmt.Sprintf("%x..%x %v", stats.MinValue, stats.MaxValue, stats.MinValue != nil && chunk.ColumnIndexLength > 0))
	}
	want := []string{
		"ffffffff..02000000 true", "0100000000000000..ffffffffffffffff true", "..62 true", "fffffffffffffffffe..000000000000000001 true",
		".. false", ".. false",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

type failingWriter struct{ room int }

func (w *failingWriter) Write(p []byte) (int, error) {
	w.room -= len(p)
	if w.room < 0 {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

func TestAFailureOfTheDestinationIsReported(t *testing.T) {
	rows := sales(5)
	for room := range len(written(t, rows...)) {
		w, err := parquet.Format[int, sale]{}.NewWriter(&failingWriter{room})
		if err == nil {
			for _, row := range rows {
				_ = w.Write(0, row) // Close returns it too.
			}
			err = w.Close()
		}
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("with room for %d bytes: %v", room, err)
		}
	}
}

func TestFoldersShareATasksMemory(t *testing.T) {
	type row struct {
		N    int
		Data []byte
	}
	const count, folders = 4000, 8
	job := mapreduce.Job[int, row]{
		Source: mapreduce.MapFrom(parquet.Rows[one[int]](), func(_ *mapreduce.Task, _ iter.Seq[one[int]], emit func(int, row)) error {
			random, data := rand.NewChaCha8([32]byte{}), make([]byte, 4<<10)
			for n := range count {
				_, _ = random.Read(data)
				emit(n, row{n, data})
			}
			return nil
		}),
		MapOnly: true,
		Output: mapreduce.Output[int, row]{
			Format: parquet.Format[int, row]{}, Folder: func(n int, _ row) string { return strconv.Itoa(n % folders) },
		},
	}
	result := mapreducetest.Run(t, job, mapreducetest.Files{"in": written(t, one[int]{})}, "--memory=64MiB")
	var groups []int
	for folder := range folders {
		content := result.Files[fmt.Sprint(folder, "/part-00000.parquet")]
		rows, err := readAll[row](content, false)
		if err != nil || len(rows) != count/folders {
			t.Fatalf("folder %d has %d rows: %v", folder, len(rows), err)
		}
		for i, row := range rows {
			if row.N != folder+i*folders {
				t.Fatalf("folder %d has %d in row %d", folder, row.N, i)
			}
		}
		groups = append(groups, len(opened(t, content).RowGroups()))
	}
	// The first folders were open together, and the last had the memory to itself.
	if groups[0] < 2 || groups[1] < 2 || groups[folders-1] != 1 || len(result.Files) != folders {
		t.Errorf("%d files have %v row groups", len(result.Files), groups)
	}
}

// A row's own fields are taken directly, and those of an inner struct are not.
func TestAFieldIsWrittenAlikeAtAnyDepth(t *testing.T) {
	type row struct {
		Int     int
		Uint    uint64
		Short   uint32
		Signed  uint64 `parquet:",int(64)"`
		Widened uint32 `parquet:",int(64)"`
		Small   int32  `parquet:",uint(8)"`
		Cents   int64  `parquet:",decimal(2:4)"`
		Large   int64  `parquet:",decimal(2:30)"`
		Days    int64  `parquet:",date"`
		Clock   int32  `parquet:",time(millisecond)"`
		Single  float32
		Double  float64
		Text    string
		Day     time.Time `parquet:",date"`
		Local   time.Time `parquet:",timestamp(microsecond:local)"`
	}
	old := time.Date(1969, 12, 31, 23, 59, 59, 1500, time.FixedZone("", -3600))
	for want, value := range map[string]row{
		"": {
			math.MinInt, math.MaxUint64, math.MaxUint32, math.MaxInt64, math.MaxUint32,
			255, -9999, -1, math.MinInt32, 1, -0.5, -0.25, "é", old, old,
		},
		`Signed": 9223372036854775808 does not fit`: {Signed: 1 << 63},
		`Small": -1 does not fit`:                   {Small: -1},
		`Cents": -10000 does not fit`:               {Cents: -10000},
		`Days": 2147483648 does not fit`:            {Days: 1 << 31},
		`Clock": -1 is not a time of day`:           {Clock: -1},
		`Local": 300000-01-01 does not fit`:         {Local: time.Date(300_000, 1, 1, 0, 0, 0, 0, time.UTC)},
	} {
		outer, errOuter := tryWrite(value)
		inner, errInner := tryWrite(one[row]{value})
		if want != "" {
			if !strings.Contains(fmt.Sprint(errOuter), want) || !strings.Contains(fmt.Sprint(errInner), want) {
				t.Errorf("got %v and %v, want %s", errOuter, errInner, want)
			}
			continue
		}
		value.Day, value.Local = time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), time.Date(1969, 12, 31, 23, 59, 59, 1000, time.UTC)
		reads(t, outer, value)
		reads(t, inner, one[row]{value})
	}
}
