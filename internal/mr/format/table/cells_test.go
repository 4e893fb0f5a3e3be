package table

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"
)

type (
	label      string
	optionalID *int64
)

// plainFields has each kind of field that can be stored directly, and some that look like one.
type plainFields struct {
	A int
	B int8
	C int16
	D int32
	E int64
	F uint
	G uint8
	H uint16
	I uint32
	J uint64
	K float32
	L float64
	M bool
	N string
	O time.Time
	P *int32
	Q *float64
	R *string
	S *time.Time
	T *bool
	U label
	V *label
	W **int
	X optionalID
	Y time.Duration
	Z int `csv:",omitempty"`
}

// shown tells all values of a field apart, even 0 from -0.
func shown(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return "&" + shown(v.Elem())
	case v.CanFloat():
		return fmt.Sprint(math.Float64bits(v.Float()))
	}
	return fmt.Sprint(v)
}

func FuzzCellsAreStoredAsTheGeneralRulesSay(f *testing.F) {
	for _, text := range []string{
		"", " ", "0", "-0", "-1", "127", "128", "-129", "256", "65536", "4294967296", "9223372036854775808", "-999", " -999", "+1",
		"1,5", "1,000", "0.1", "16777217", "9007199254740993", "1e3", "true", "F", "NULL", "null", "n/a", "None", `\N`, "text", "2026-01-02",
		"2026-01-31 15:04:05.25+02", "2026-02-30", "3.0", "1.000",
	} {
		f.Add(text, false)
		f.Add(text, true)
	}
	columns, err := RowColumns(reflect.TypeFor[plainFields](), "csv")
	if err != nil {
		f.Fatal(err)
	}
	spellings := []Spelling{
		{}, {MayGroupByPoints: true}, {DecimalMark: ','}, {DecimalMark: '.', MayGroupByPoints: true}, {Nulls: []string{""}},
		{Nulls: []string{"-999", "text"}}, {TimeLayouts: []string{"2006-02-01"}}, {KeepEmpty: true},
	}
	f.Fuzz(func(t *testing.T, text string, quoted bool) {
		for _, s := range spellings {
			rows := reflect.ValueOf(make([]plainFields, 2))
			got, want := rows.Index(1), reflect.ValueOf(new(plainFields)).Elem()
			for i := range columns {
				c := &columns[i]
				direct, _ := s.ColumnParser(c, rows)
				general, _ := s.cellParser(c)
				cells, faults := Cells{[]byte("1" + text + "12345678"), []Span{{End: 1}, {1, int32(1 + len(text)), quoted}}}, make([]error, 2)
				direct(&cells, faults)
				gotErr, wantErr := faults[1], general(c.field(want), text, quoted)
				clear(cells.Text)
				if a, b := shown(c.field(got)), shown(c.field(want)); a != b || fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
					t.Fatalf("%q as %s with %+v: got %s, %v, want %s, %v", text, c.Type, s, a, gotErr, b, wantErr)
				}
			}
		}
	})
}
