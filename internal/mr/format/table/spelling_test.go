package table

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
)

// outcome is a value as text, or else the error.
func outcome(v reflect.Value, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(reflect.Indirect(v))
}

// fromCell reads text as a cell and as a folder's value, which must agree.
func fromCell[T any](t *testing.T, s Spelling, text string) string {
	t.Helper()
	rows := reflect.ValueOf(make([]struct{ V T }, 2))
	columns, _ := Columns(rows.Type().Elem(), "csv")
	parse, err := s.ColumnParser(&columns[0], rows)
	if err != nil {
		t.Fatal(err)
	}
	faults := []error{nil}
	parse(&Cells{[]byte(text), []Span{{End: int32(len(text))}}}, faults)
	err = columns[0].Fill([]Constant{{Name: "v", Text: text}}, &s)(rows.Index(1))
	cell, folder := outcome(rows.Index(0).Field(0), faults[0]), outcome(rows.Index(1).Field(0), err)
	if cell != folder {
		t.Errorf("%q gives %s in a cell, but %s in a folder", text, cell, folder)
	}
	return cell
}

func fromJSON[T any](t *testing.T, line string) string {
	t.Helper()
	value, err := jsonReader[T](t)([]byte(line))
	return outcome(reflect.ValueOf(value), err)
}

// fromStreaming reads a member for a column of a stated type, and spells it as a mapper would get it.
func fromStreaming(t *testing.T, stated, member string) string {
	t.Helper()
	schema, err := ParseSchema("v " + stated)
	if err != nil {
		t.Fatal(err)
	}
	source, err := NewJSONSource(schema)
	if err != nil {
		t.Fatal(err)
	}
	var object []byte
	if err = source.Set([]byte(`{"v":` + member + "}")); err == nil {
		object, err = encoderOf(source, "")(nil)
	}
	return outcome(reflect.ValueOf(string(object)), err)
}

func endsWith(t *testing.T, got, want string) {
	t.Helper()
	if got != want && !strings.HasSuffix(got, " "+want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFloatIsDecimalAndStaysInRange(t *testing.T) {
	type quoted struct {
		V float64 `json:",string"`
	}
	for _, text := range []string{"2024_01", "1_0.5", "1e1_0", "0x10p0", "-0X1P-2", "0x_1p0"} {
		for _, s := range []Spelling{{}, {DecimalMark: '.'}} {
			endsWith(t, fromCell[float64](t, s, text), "another spelling a type with UnmarshalText")
			endsWith(t, fromCell[int](t, s, text), "another spelling a type with UnmarshalText")
		}
		endsWith(t, fromJSON[quoted](t, `{"v":"`+text+`"}`), "does not fit float64")
		endsWith(t, fromStreaming(t, "double", `"`+text+`"`), "does not fit float64")
	}
	for text, loss := range map[string]string{
		"1e-400": "would make it 0", "-0.001E-322": "would make it 0", "1e400": "holds no number so large",
	} {
		endsWith(t, fromCell[float64](t, Spelling{}, text), loss+": use a string or big.Rat")
		endsWith(t, fromCell[int](t, Spelling{}, text), "does not fit int")
		endsWith(t, fromJSON[any](t, `{"v":[`+text+"]}"), loss+": use json.Number")
		endsWith(t, fromJSON[quoted](t, `{"v":"`+text+`"}`), loss+": use json.Number")
		endsWith(t, fromStreaming(t, "double", text), "does not fit float64")
		endsWith(t, fromStreaming(t, "double", `"`+text+`"`), "does not fit float64")
	}
	for text, want := range map[string]string{
		"0e-400": "0", "-0.00E5": "-0", "5e-324": "5e-324", "+.5": "0.5", "-inf": "-Inf", "NaN": "NaN",
		"9007199254740993": "would round it: use int64", "100000000000000000000001": "would round it: use a string or big.Rat",
	} {
		endsWith(t, fromCell[float64](t, Spelling{}, text), want)
	}
	endsWith(t, fromCell[float32](t, Spelling{}, "1e-50"), "would make it 0: use a string or big.Rat")
}

func TestJSONMayHaveNaNAndInfinityWithoutQuotes(t *testing.T) {
	type row struct {
		F float32
		Q float64 `json:",omitempty,string"`
		A any
		N int `json:",omitempty"`
	}
	for line, want := range map[string]string{
		`{"f":NaN,"q":"-Infinity","a":[Infinity]}`:   "{NaN -Inf [+Inf] 0}",
		`{"x":[NaN,{"y": -Infinity}],"f": Infinity}`: "{+Inf 0 <nil> 0}",
		`{"f":1,"n":NaN}`:                  "NaN does not fit int",
		`{"f":NaN,"x":"NaN","y":-Infinity`: "is cut short",
	} {
		endsWith(t, fromJSON[row](t, line), want)
	}
	endsWith(t, fromJSON[float64](t, "-Infinity"), "-Inf")
	endsWith(t, fromStreaming(t, "array<double>", "[NaN,-Infinity]"), `{"v":["NaN","-Infinity"]}`)
	endsWith(t, fromStreaming(t, "decimal(9,2)", "-Infinity"), "does not fit decimal(9,2)")
}

func TestAdviceIsGivenOnlyWhereItHelps(t *testing.T) {
	endsWith(t, fromCell[time.Time](t, Spelling{}, "2026-02-30"), "is not a time: its day is out of range")
	endsWith(t, fromCell[time.Time](t, Spelling{}, "2026-02-03 25:00"), "its hour is out of range")
	endsWith(t, fromCell[time.Time](t, Spelling{}, "30.01.2026"), "needs the option TimeLayouts")
	endsWith(t, fromCell[time.Time](t, Spelling{TimeLayouts: []string{"01/02/2006"}}, "31/01/2026"),
		`its month is out of range; the option TimeLayouts has ["01/02/2006"]`)
	type row struct {
		ID    int8 `json:",omitempty"`
		Sizes []int
	}
	for line, want := range map[string]string{
		`{"id":"3"}`: `needs the tag json:",string"`, `{"id":"x"}`: "fit int8", `{"id":""}`: "fit int8", `{"id":"300"}`: "fit int8",
		`{"sizes":["3"]}`: "fit int",
	} {
		endsWith(t, fromJSON[row](t, line), want)
	}
}

func TestCSVAndJSONTagsRefuseTheTypesOfParquet(t *testing.T) {
	for option, refused := range map[string]bool{
		"decimal(2:12)": true, "decimal(12,2)": true, "date": true, "timestamp(millisecond)": true, "time": true, "uuid": true, "int(8)": true,
		"string": false, "omitempty": false, "omitzero": false, "inline": false, "int": false, "format:unix": false,
	} {
		tag := reflect.StructTag(fmt.Sprintf(`csv:"a,%s" json:"a,%[1]s"`, option))
		row := reflect.StructOf([]reflect.StructField{{Name: "A", Type: reflect.TypeFor[int64](), Tag: tag}})
		nested := reflect.New(reflect.SliceOf(row)).Elem()
		_, ofCSV := RowColumns(row, "csv")
		_, ofReading := NewJSONDecoder(nested, nil)
		_, ofWriting := NewJSONWriter(io.Discard, nested)
		for _, err := range []error{ofCSV, ofReading, ofWriting} {
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), "only for parquet and avro tags: remove it") {
				t.Errorf("%s gave %v", option, err)
			}
		}
	}
}
