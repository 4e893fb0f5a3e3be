package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
	"github.com/heddle/heddle/mapreduce/parquet"
)

// one is a row whose only column is v.
type one[T any] struct{ V T }

func tryRead[R any](t *testing.T, file string) (got []R, _ error) {
	t.Helper()
	_, err := mapreducetest.Try(t, mapreduce.Job[int, int]{
		Source: mapreduce.MapFrom(parquet.Rows[R](), func(_ *mapreduce.Task, rows iter.Seq[R], _ func(int, int)) error {
			got = slices.Collect(rows)
			return nil
		}),
		MapOnly: true,
	}, mapreducetest.Files{"in.parquet": file})
	return got, err
}

func reads[R any](t *testing.T, file string, want ...R) {
	t.Helper()
	got, err := tryRead[R](t, file)
	sameRat := cmp.Comparer(func(a, b *big.Rat) bool { return a == b || a != nil && b != nil && a.Cmp(b) == 0 })
	if diff := cmp.Diff(want, got, sameRat, cmpopts.EquateNaNs(), cmpopts.EquateComparable(netip.Addr{})); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func refuses[R any](t *testing.T, file, cause string) {
	t.Helper()
	if got, err := tryRead[R](t, file); !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("got %v and %v, want %q", got, err, cause)
	}
}

func tryWrite[R any](rows ...R) (string, error) {
	var file bytes.Buffer
	w, err := parquet.Format[int, R]{}.NewWriter(&file)
	if err != nil {
		return "", err
	}
	for _, row := range rows {
		if err := w.Write(0, row); err != nil {
			return "", err
		}
	}
	err = w.Close()
	return file.String(), err
}

func written[R any](t *testing.T, rows ...R) string {
	t.Helper()
	file, err := tryWrite(rows...)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// laidOut has the library write one column v of any layout, from entries with their levels.
func laidOut(t *testing.T, v library.Node, rows []library.Row, options ...library.WriterOption) string {
	t.Helper()
	var file bytes.Buffer
	w := library.NewWriter(&file, append(options, library.NewSchema("", library.Group{"v": v}))...)
	_, err := w.WriteRows(rows)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func column(t *testing.T, v library.Node, values ...any) string {
	t.Helper()
	var rows []library.Row
	for _, value := range values {
		rows = append(rows, library.Row{entry(value, 0, 0, 0)})
	}
	return laidOut(t, v, rows)
}

func entry(value any, repeated, defined, column int) library.Value {
	return library.ValueOf(value).Level(repeated, defined, column)
}

// A labelled group has the annotation of another node.
type labelled struct {
	library.Group
	like library.Node
}

func (l labelled) Type() library.Type { return l.like.Type() }

func TestListsInEveryLayout(t *testing.T) {
	number := library.Int(64)
	list := func(name string, repeated library.Node) library.Node {
		return labelled{library.Group{name: library.Repeated(repeated)}, library.List(number)}
	}
	rows := []library.Row{{entry(1, 0, 1, 0), entry(2, 1, 1, 0)}, {entry(nil, 0, 0, 0)}, {entry(3, 0, 1, 0)}}
	for _, layout := range []library.Node{
		library.List(number), library.Repeated(number), list("array", number), list("bag", library.Group{"array_element": number}),
	} {
		reads(t, laidOut(t, layout, rows), one[[]int64]{[]int64{1, 2}}, one[[]int64]{[]int64{}}, one[[]int64]{[]int64{3}})
	}
	reads(t, laidOut(t, library.List(number), rows), one[[]uint8]{[]uint8{1, 2}}, one[[]uint8]{[]uint8{}}, one[[]uint8]{[]uint8{3}})
	type octets struct {
		V []uint8 `parquet:",list"`
	}
	reads(t, written(t, octets{[]uint8{6, 7}}), one[[]int]{[]int{6, 7}})
	type structs = one[[]one[int]]
	for _, layout := range []library.Node{
		list("array", library.Group{"v": number}), list("v_tuple", library.Group{"v": number}),
		library.Repeated(library.Group{"v": number}),
	} {
		reads(t, laidOut(t, layout, rows), structs{[]one[int]{{1}, {2}}}, structs{[]one[int]{}}, structs{[]one[int]{{3}}})
	}
	nested := []library.Row{{entry(1, 0, 2, 0), entry(2, 2, 2, 0), entry(nil, 1, 1, 0), entry(3, 1, 2, 0)}}
	for _, layout := range []library.Node{library.List(library.List(number)), list("array", list("array", number))} {
		reads(t, laidOut(t, layout, nested), one[[][]int]{[][]int{{1, 2}, {}, {3}}})
	}
}

func TestANullIsNeverAZeroUnlessTheTagSaysSo(t *testing.T) {
	rows := []library.Row{{entry(nil, 0, 0, 0)}, {entry(1, 0, 3, 0), entry(nil, 1, 2, 0), entry(2, 1, 3, 0)}}
	file := laidOut(t, library.Optional(library.List(library.Optional(library.Int(64)))), rows, library.DataPageStatistics(false))
	refuses[one[[]int64]](t, file, `row 2: column "v[]": a null does not fit int64: use *int64`)
	reads(t, file, one[[]*int64]{}, one[[]*int64]{[]*int64{new(int64(1)), nil, new(int64(2))}})
	type zeros struct {
		V []int64 `parquet-element:",optional"`
	}
	reads(t, file, zeros{}, zeros{[]int64{1, 0, 2}})

	file = written(t, one[*one[string]]{&one[string]{"a"}}, one[*one[string]]{})
	refuses[one[one[string]]](t, file, `row 2: column "V": a null does not fit`)

	// A column of nulls has whatever type its writer chose.
	file = written(t, one[*int32]{}, one[*int32]{})
	reads(t, file, one[*time.Time]{}, one[*time.Time]{})
	reads(t, file, one[[]string]{}, one[[]string]{})
}

func TestColumnsMatchAsThoseOfCSV(t *testing.T) {
	type place struct{ City string }
	type stored struct {
		Hidden int `parquet:"_id"`
		ID     int `parquet:"id"`
		Price  int `parquet:"Unit price"`
		City   string
		Stops  []struct{ Minutes []int }
	}
	type wanted struct {
		place
		ID, UnitPrice int
		Stops         []struct{ Later *int }
		Added         *string
		Tags          []string `parquet:",optional"`
	}
	file := written(t, stored{1, 2, 3, "Oslo", []struct{ Minutes []int }{{[]int{4, 5}}, {}}}, stored{})
	got, err := tryRead[wanted](t, file)
	if want := "[{{Oslo} 2 3 [{<nil>} {<nil>}] <nil> []} {{} 0 0 [] <nil> []}]"; fmt.Sprint(got) != want || err != nil {
		t.Errorf("got %v and %v, want %s", got, err, want)
	}
	refuses[struct{ Town string }](t, file, `no column "Town", only ["_id" "id" "Unit price"`)
	refuses[struct{ Tags []string }](t, file, `no column "Tags"`)
	refuses[struct{ Stops string }](t, file,
		`column "Stops": it holds array<struct<Minutes:array<int64>>>, which does not fit string: use slice`)
	refuses[struct{ ID chan int }](t, file, "cannot be a column")
	type tree struct{ Stops []tree }
	refuses[tree](t, file, "contains itself")
}

func TestNumbersWidenAndAreNeverRounded(t *testing.T) {
	file := written(t, one[int64]{-128}, one[int64]{1 << 53})
	reads(t, file, one[float64]{-128}, one[float64]{1 << 53})
	refuses[one[int32]](t, file, `row 2: column "V": 9007199254740992 does not fit int32: use int64`)
	refuses[one[uint64]](t, file, "row 1: column \"V\": -128 does not fit uint64")
	refuses[one[float64]](t, written(t, one[int64]{1<<53 + 1}), "9007199254740993 does not fit float64: use int64")
	refuses[one[float64]](t, written(t, one[int64]{math.MaxInt64}), "does not fit float64")
	reads(t, written(t, one[uint32]{1 << 31}), one[int64]{1 << 31})
	refuses[one[int64]](t, written(t, one[uint64]{1 << 63}), "9223372036854775808 does not fit int64: use uint64")
	refuses[one[float32]](t, written(t, one[float64]{0.1}), "0.1 does not fit float32: use float64")
	reads(t, written(t, one[float32]{0.5}, one[float32]{float32(math.NaN())}), one[float64]{0.5}, one[float64]{math.NaN()})
	reads(t, written(t, one[float64]{3}), one[int]{3})
	refuses[one[int]](t, written(t, one[float64]{math.NaN()}), "NaN does not fit int")
	refuses[one[int]](t, written(t, one[string]{"3"}), "it holds string, which does not fit int")
}

func TestDecimalsInEveryStorage(t *testing.T) {
	type wider struct {
		V int64 `parquet:",decimal(4:18)"`
	}
	type coarser struct {
		V int64 `parquet:",decimal(1:18)"`
	}
	type shorter struct {
		V int64 `parquet:",decimal(2:3)"`
	}
	for _, file := range []string{
		column(t, library.Decimal(2, 9, library.Int32Type), int32(1234), int32(-5)),
		column(t, library.Decimal(2, 12, library.Int64Type), 1234, -5),
		column(t, library.Decimal(2, 6, library.FixedLenByteArrayType(3)), [3]byte{0, 4, 0xd2}, [3]byte{0xff, 0xff, 0xfb}),
		column(t, library.Decimal(2, 30, library.ByteArrayType), []byte{4, 0xd2}, []byte{0xfb}),
	} {
		reads(t, file, one[string]{"12.34"}, one[string]{"-0.05"})
		reads(t, file, wider{123400}, wider{-500})
		reads(t, file, one[*big.Rat]{big.NewRat(1234, 100)}, one[*big.Rat]{big.NewRat(-5, 100)})
		refuses[coarser](t, file, "12.34 does not fit decimal(18,1)")
		refuses[shorter](t, file, "12.34 does not fit decimal(3,2)")
		refuses[one[int64]](t, file, "does not fit int64: use string")
		refuses[one[float64]](t, file, "does not fit float64: use string")
	}
	type huge struct {
		V string `parquet:",decimal(3:60)"`
	}
	type ratio struct {
		V *big.Rat `parquet:",decimal(2:9)"`
	}
	long := "-" + strings.Repeat("9", 57) + ".999"
	reads(t, written(t, huge{long}, huge{"1e2"}, huge{"9223372036854775.808"}), huge{long}, huge{"100.000"}, huge{"9223372036854775.808"})
	reads(t, written(t, ratio{big.NewRat(1, 4)}), one[string]{"0.25"})
}

func TestDatesAndTimes(t *testing.T) {
	type day struct {
		V time.Time `parquet:",date"`
	}
	at := func(text string) time.Time {
		parsed, err := time.Parse(time.RFC3339, text)
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	file := written(t, day{at("1960-03-04T12:00:00Z")}, day{at("2026-03-04T00:00:00+02:00")}, day{at("2026-03-04T23:00:00-08:00")})
	reads(t, file, one[string]{"1960-03-04"}, one[string]{"2026-03-04"}, one[string]{"2026-03-04"})

	type millis struct {
		V int64 `parquet:",timestamp(millisecond)"`
	}
	file = column(t, library.Timestamp(library.Microsecond), -1000, endOfTime.UnixMicro()+1)
	reads(t, file, one[time.Time]{at("1969-12-31T23:59:59.999Z")}, one[time.Time]{endOfTime.Add(time.Microsecond)})
	refuses[millis](t, file, "row 2: column \"v\": 9999-12-31T00:00:00.000001Z does not fit timestamp(ms)")
	refuses[one[int64]](t, file, "does not fit int64: use time.Time")

	noon := uint64(12 * time.Hour)
	int96 := []library.Row{{entry(deprecated.Int96{uint32(noon) + 1, uint32(noon >> 32), 2268924}, 0, 0, 0)}}
	reads(t, laidOut(t, library.Leaf(library.Int96Type), int96), one[time.Time]{at("1500-01-01T12:00:00.000000001Z")})
	bySpark2 := library.KeyValueMetadata("org.apache.spark.version", "2.4.8")
	refuses[one[time.Time]](t, laidOut(t, library.Leaf(library.Int96Type), int96, bySpark2), "Julian calendar")

	file = column(t, library.Time(library.Millisecond), int32(3_723_004))
	reads(t, file, one[time.Duration]{3_723_004 * time.Millisecond})
	reads(t, file, one[string]{"01:02:03.004"})

	number := []library.Row{{entry(5, 0, 0, 0)}}
	reads(t, laidOut(t, library.Int(64), number), one[time.Duration]{5})
	refuses[one[time.Duration]](t, laidOut(t, library.Int(64), number, library.KeyValueMetadata("ARROW:schema", "")), "nanoseconds")
}

func TestUUIDsMapsAndTypesOfOnesOwn(t *testing.T) {
	id := [16]byte{0xab, 15: 1}
	file := column(t, library.UUID(), id)
	reads(t, file, one[string]{"ab000000-0000-0000-0000-000000000001"})
	reads(t, file, one[[16]byte]{id})
	refuses[one[[8]byte]](t, file, "16 bytes do not fit [8]uint8")

	twice := []library.Row{{entry("a", 0, 1, 0), entry("a", 1, 1, 0), entry(1, 0, 1, 1), entry(2, 1, 1, 1)}}
	file = laidOut(t, library.Map(library.String(), library.Int(64)), twice)
	refuses[one[map[string]int]](t, file, "has the key a twice")
	type pair struct {
		Key   string
		Value int
	}
	reads(t, file, one[[]pair]{[]pair{{"a", 1}, {"a", 2}}})

	address := one[netip.Addr]{netip.MustParseAddr("10.0.0.1")}
	reads(t, written(t, address), address)
}

func TestWhatTheLibraryWritesForATagIsWrittenAlike(t *testing.T) {
	type row struct {
		Plain   []int32
		List    []string          `parquet:"list,list,id(3)"`
		Kind    string            `parquet:"kind,enum,dict,zstd"`
		Count   int64             `parquet:"count,delta,optional"`
		Ratio   float64           `parquet:"ratio,split"`
		Extra   map[string]string `parquet:"extra,json"`
		Times   map[int64]string  `parquet-key:",timestamp"`
		Raw     string            `parquet:",bytes"`
		Small   int               `parquet:",int(16)"`
		Cents   [5]byte           `parquet:",decimal(2:11)"`
		Blobs   [][]byte          `parquet:",list"`
		Skipped int               `parquet:"-"`
	}
	want := row{
		[]int32{1}, []string{"a"}, "b", 2, 0.5, map[string]string{"c": "d"}, map[int64]string{3: "e"}, "\xff", -4, [5]byte{4: 5},
		[][]byte{{7}}, 0,
	}
	ours, theirs := written(t, want), encode(t, []row{want})
	reads(t, ours, want)
	reads(t, theirs, want)
	schema := func(content string) string {
		file, err := library.OpenFile(strings.NewReader(content), int64(len(content)))
		if err != nil {
			t.Fatal(err)
		}
		described := file.Schema().String()
		for _, chunk := range file.Metadata().RowGroups[0].Columns {
			described += fmt.Sprintln(chunk.MetaData.PathInSchema, chunk.MetaData.NumValues, chunk.MetaData.Statistics.NullCount)
		}
		// A decimal's storage follows its precision, and not its field.
		return strings.Replace(described, "fixed_len_byte_array(5)", "int64", 1)
	}
	if diff := cmp.Diff(schema(theirs), schema(ours)); diff != "" {
		t.Error(diff)
	}
}

func TestWhatWouldBeMiswrittenIsRefused(t *testing.T) {
	type row struct {
		Cents int64         `parquet:",decimal(2:4)"`
		Price string        `parquet:",decimal(2:4),optional"`
		Small int           `parquet:",uint(8)"`
		Clock time.Duration `parquet:",time"`
		Text  string
	}
	for cause, value := range map[string]row{
		`"Cents": 10000 does not fit decimal(4,2)`:   {Cents: 10000},
		`"Price": "0.001" does not fit decimal(4,2)`: {Price: "0.001"},
		`"Small": 256 does not fit uint8`:            {Small: 256},
		`"Clock": 25h0m0s is not a time of day`:      {Clock: 25 * time.Hour},
		`"Text": "\xff" is not UTF-8`:                {Text: "\xff"},
	} {
		if _, err := tryWrite(value); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	_, swapped := tryWrite(struct {
		V int64 `parquet:",decimal(9:2)"`
	}{})
	_, unknown := tryWrite(struct {
		V int64 `parquet:",zip"`
	}{})
	if !strings.Contains(fmt.Sprint(swapped), "decimal(SCALE:PRECISION)") || !strings.Contains(fmt.Sprint(unknown), `no option "zip"`) {
		t.Errorf("got %v and %v", swapped, unknown)
	}
}
