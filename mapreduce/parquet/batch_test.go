package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/heddle/heddle/internal/mr/format/parquetfile"
	"github.com/heddle/heddle/internal/mr/format/table"
)

// rowByRow hides that its rows can be read by column.
type rowByRow struct{ table.Rows }

// readAll returns the rows before any error.
func readAll[R any](file string, singly bool, constants ...table.Constant) (rows []R, _ error) {
	reader, err := parquetfile.NewReader(strings.NewReader(file), 0, int64(len(file)))
	if err != nil {
		return nil, err
	}
	var source table.Rows = reader
	if singly {
		source = rowByRow{reader}
	}
	err = table.Read(source, "parquet", constants, func(row R, _ int64) bool {
		rows = append(rows, row)
		return true
	})
	return rows, err
}

// readsAlike takes rows whose only field is V.
func readsAlike[R any](t *testing.T, name, file string) {
	t.Helper()
	spell := func(singly bool) (lines []string) {
		rows, err := readAll[R](file, singly)
		for _, row := range rows {
			lines = append(lines, fmt.Sprint(reflect.Indirect(reflect.ValueOf(row).Field(0))))
		}
		return append(lines, fmt.Sprint(err))
	}
	if got, want := spell(false), spell(true); !slices.Equal(got, want) {
		t.Errorf("%s as %T: got %q by column, and %q by row", name, *new(R), got, want)
	}
}

type wordy int64

func (w *wordy) UnmarshalText(text []byte) error {
	*w = wordy(len(text))
	return nil
}

func TestABatchHasTheValuesAndErrorsOfSingleRows(t *testing.T) {
	type (
		cents struct {
			V int64 `parquet:",decimal(2:4)"`
		}
		fine struct {
			V *uint64 `parquet:",decimal(4:30)"`
		}
		small struct {
			V int16 `parquet:",decimal(0:18),optional"`
		}
		days struct {
			V int16 `parquet:",date"`
		}
		micros struct {
			V int64 `parquet:",timestamp(microsecond)"`
		}
		clock struct {
			V uint32 `parquet:",time(millisecond)"`
		}
		lenient struct {
			V time.Time `parquet:",optional"`
		}
	)
	fields := []func(*testing.T, string, string){
		readsAlike[one[int8]], readsAlike[one[uint8]], readsAlike[one[*int16]], readsAlike[one[int32]], readsAlike[one[uint32]],
		readsAlike[one[int64]], readsAlike[one[*uint64]], readsAlike[one[float32]], readsAlike[one[*float64]], readsAlike[one[bool]],
		readsAlike[one[string]], readsAlike[one[*string]], readsAlike[one[*time.Time]], readsAlike[one[time.Duration]],
		readsAlike[one[wordy]], readsAlike[cents], readsAlike[fine], readsAlike[small], readsAlike[days], readsAlike[micros],
		readsAlike[clock], readsAlike[lenient],
	}
	var ints, longs []any
	for _, n := range []int64{99, 9999, 127, 255, math.MaxInt16, 1 << 24, math.MaxInt32, math.MaxUint32, 1 << 53, math.MaxInt64} {
		for _, near := range []int64{n, n + 1, -n - 1, -n - 2} {
			longs = append(longs, near)
			if n <= math.MaxInt32 {
				ints = append(ints, int32(near))
			}
		}
	}
	for _, c := range []struct {
		node   library.Node
		values []any
	}{
		{library.Int(32), ints}, {library.Uint(32), ints}, {library.Date(), ints}, {library.Time(library.Millisecond), ints},
		{library.Int(64), longs}, {library.Uint(64), longs}, {library.Time(library.Microsecond), longs},
		{library.Decimal(0, 18, library.Int64Type), longs}, {library.Decimal(2, 18, library.Int64Type), longs},
		{library.Timestamp(library.Millisecond), longs}, {library.Timestamp(library.Microsecond), longs},
		{library.Timestamp(library.Nanosecond), longs},
		{library.Decimal(0, 20, library.FixedLenByteArrayType(9)), []any{[9]byte{8: 1}, [9]byte{1: 0x80}, [9]byte{0xff}}},
		{library.Leaf(library.Int96Type), []any{deprecated.Int96{1, 2, 2440588}}},
		{library.Leaf(library.DoubleType), []any{0.5, 0.1, 3.0, math.NaN(), math.Inf(-1), math.MaxFloat64, math.Copysign(0, -1)}},
		{library.Leaf(library.BooleanType), []any{true, false}},
		{library.String(), []any{"", "2026-01-31", strings.Repeat("long", 99)}},
	} {
		for i, value := range c.values {
			node := c.node
			if i%3 == 0 {
				node = library.Encoded(node, &library.RLEDictionary)
			}
			first, row := library.Row{entry(c.values[0], 0, 1, 0)}, library.Row{entry(value, 0, 1, 0)}
			null := library.Row{entry(nil, 0, 0, 0)}
			file := laidOut(t, library.Optional(node), []library.Row{first, row, null, first})
			for _, field := range fields {
				field(t, fmt.Sprint(value, " of ", c.node.Type()), file)
			}
		}
	}
}

// A mixed row has fields that are read by column, and others that are not.
type mixed struct {
	ID    int64
	Shop  string `parquet:",dict"`
	Note  string `parquet:",plain"`
	Text  *string
	Count *int32 `parquet:",dict"`
	Paid  bool
	Price *float64
	Tags  []string `parquet:",list"`
}

func mixedRows(random *rand.Rand, n int) (rows []mixed) {
	text := func() string {
		return strings.Repeat(string(rune('a'+random.IntN(3))), random.IntN(1<<random.IntN(11)))
	}
	nulls := random.IntN(4)
	for range n {
		row := mixed{ID: random.Int64() >> random.IntN(64), Shop: text(), Note: text(), Paid: random.IntN(2) == 0, Tags: []string{}}
		if random.IntN(3) >= nulls {
			row.Text, row.Count, row.Price, row.Tags = new(text()), new(random.Int32N(9)), new(random.Float64()), []string{text(), text()}
		}
		rows = append(rows, row)
	}
	return rows
}

func FuzzRowsAreReadAsTheLibraryWroteThem(f *testing.F) {
	for seed := range 8 {
		f.Add(uint64(seed), uint16(300*seed))
	}
	f.Fuzz(func(t *testing.T, seed uint64, n uint16) {
		random := rand.New(rand.NewPCG(seed, 0))
		want := mixedRows(random, int(n%4096))
		var file bytes.Buffer
		if err := library.Write(&file, want, library.PageBufferSize(64<<random.IntN(14)), library.DataPageVersion(1+random.IntN(2)),
			library.MaxRowsPerRowGroup(50+random.Int64N(2000))); err != nil {
			t.Fatal(err)
		}
		if got, err := readAll[mixed](file.String(), false); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: %.2000s", err, cmp.Diff(want, got))
		}
	})
}

func TestTheRowsBeforeABadOneAreDelivered(t *testing.T) {
	type stored struct{ A, B, C int64 }
	type wanted struct {
		A, B int8
		C    digit
	}
	for want, spoil := range map[string]func(rows []stored){
		`row 701: column "B": 300`: func(rows []stored) { rows[700].B, rows[701].A = 300, 400 },
		`row 701: column "A": 400`: func(rows []stored) { rows[700].B, rows[700].A = 300, 400 },
		`row 701: column "C": 500`: func(rows []stored) { rows[700].C, rows[701].A = 500, 400 },
	} {
		rows := make([]stored, 1000)
		spoil(rows)
		got, err := readAll[wanted](written(t, rows...), false)
		if len(got) != 700 || !errors.Is(err, table.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %d rows and %v, want 700 and %s", len(got), err, want)
		}
	}
}

// A digit is read row by row.
type digit struct{ text string }

func (w *digit) UnmarshalText(text []byte) error {
	if len(text) > 1 {
		return errors.New(string(text))
	}
	w.text = string(text)
	return nil
}

func TestEveryRowGetsItsFoldersValues(t *testing.T) {
	type row struct {
		V    int
		Day  time.Time
		Shop *string
	}
	file, day := written(t, make([]one[int], 1200)...), time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)
	rows, err := readAll[row](file, false, table.Constant{Name: "day", Text: "2026-01-31"}, table.Constant{Name: "shop", Text: "a"})
	if err != nil || len(rows) != 1200 {
		t.Fatal(len(rows), err)
	}
	for i, row := range rows {
		if !row.Day.Equal(day) || *row.Shop != "a" {
			t.Fatalf("row %d has %v and %s", i, row.Day, *row.Shop)
		}
		*row.Shop = "changed"
	}
	if _, err := readAll[row](file, false, table.Constant{Name: "day", Text: "monday"}); !strings.Contains(fmt.Sprint(err), "row 1:") {
		t.Errorf("got %v", err)
	}
}

func TestLargeValuesAreNotMadeAheadOfTheirRows(t *testing.T) {
	const size, count = 128 << 10, 64
	var file bytes.Buffer
	rows := slices.Repeat([]one[string]{{strings.Repeat("x", size)}}, count)
	if err := library.Write(&file, rows, library.PageBufferSize(2*size*count)); err != nil {
		t.Fatal(err)
	}
	reader, err := parquetfile.NewReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len()))
	if err != nil {
		t.Fatal(err)
	}
	var first, last runtime.MemStats
	err = table.Read(reader, "parquet", nil, func(one[string], int64) bool {
		if first.TotalAlloc == 0 {
			runtime.ReadMemStats(&first)
		}
		return true
	})
	runtime.ReadMemStats(&last)
	if later := last.TotalAlloc - first.TotalAlloc; err != nil || later < (count-1)*size {
		t.Errorf("only %d bytes were allocated after the first row: %v", later, err)
	}
}
