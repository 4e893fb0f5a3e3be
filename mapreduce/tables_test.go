package mapreduce_test

import (
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

type options = mapreduce.CSVOptions

// csvGives wants either the rows as JSON, or a part of the job's failure.
func csvGives[R any](t *testing.T, o options, content, want string) {
	t.Helper()
	gives(t, mapreduce.CSVRowsWith[R](o), content, want)
}

func gives[R any](t *testing.T, input mapreduce.Input[R], content, want string) {
	t.Helper()
	job := convert(input, mapreduce.JSON[nothing, R]{})
	if !strings.HasPrefix(want, "{") {
		refused(t, job, files{"in": content}, nil, want)
		return
	}
	equal(t, strings.Join(mapreducetest.Run(t, job, files{"in": content}).Lines(), " "), want)
}

func TestCSVNumbers(t *testing.T) {
	type row struct {
		F float64
		N int
	}
	comma, point := options{DecimalMark: ','}, options{DecimalMark: '.'}
	for _, c := range []struct {
		options
		content, want string
	}{
		{options{}, "f;n\n1.000;3", `"1.000" is ambiguous, since its point may group thousands: set the option DecimalMark`},
		{options{}, "f;n\n0.125;3\n1234.500;3.00", `{"F":0.125,"N":3} {"F":1234.5,"N":3}`},
		{options{}, "f,n\n1.000,3", `{"F":1,"N":3}`},
		{options{}, "f;n\n1,5;3", "set the option DecimalMark"},
		{comma, "f;n\n1.000;-2.000\n1\u00a0234,5;3,000", `{"F":1000,"N":-2000} {"F":1234.5,"N":3}`},
		{comma, "f;n\n1.5;3", `"1.5" is not a plain float64`},
		{comma, "f;n\n0.125;3", `"0.125" is not a plain float64`},
		{point, "f;n\n1.000;2.000\n1,234,567.5;1'000", `{"F":1,"N":2} {"F":1234567.5,"N":1000}`},
		{point, "f;n\n1,5;3", `"1,5" is not a plain float64`},
		{options{}, "f,n\n9007199254740993,1", "9007199254740993 does not fit float64"},
		{options{}, "f,n\n12345678901234567000,1", `{"F":12345678901234567000,"N":1}`},
		{options{}, "f,n\n1,3.5", `"3.5" does not fit int`},
		{options{}, "f,n\n1,9223372036854775808", "does not fit int"},
		{options{}, "f,n\n1,1.23457E+11", "may have been rounded"},
		{options{DecimalMark: ';'}, "f,n\n", "decimal mark"},
	} {
		csvGives[row](t, c.options, c.content, c.want)
	}
}

func TestAnAmountIsNotReadIntoAScaledInteger(t *testing.T) {
	type row struct {
		Cents int64  `parquet:"total,decimal(2:12)"`
		Mills *int32 `csv:"tax" json:"tax" avro:"tax,decimal(3:9)"`
		Whole int64  `parquet:"whole,decimal(0:12)"`
	}
	const want = `{"Cents":1200,"tax":5,"Whole":3}`
	const ambiguous = "is ambiguous, since a tag makes the field's integer a decimal"
	csvGives[row](t, options{}, "cents,tax,whole\n1200,5,3.0", want)
	csvGives[row](t, options{DecimalMark: ','}, "cents;tax;whole\n1.200;5;3,0", want)
	csvGives[row](t, options{}, "cents,tax,whole\n12.00,5,3", "12.00 "+ambiguous+"(12,2), which holds 1 as 100")
	csvGives[row](t, options{}, "cents,tax,whole\n1200,5.0,3", "5.0 "+ambiguous+"(9,3), which holds 1 as 1000")
	csvGives[row](t, options{DecimalMark: ','}, "cents;tax;whole\n12,00;5;3", "12,00 "+ambiguous)
	gives(t, mapreduce.JSONLines[row](), `{"cents":1200,"tax":5,"whole":3.0}`, want)
	gives(t, mapreduce.JSONLines[row](), `{"cents":12.00,"tax":5,"whole":3}`, "12.00 "+ambiguous)
	type prices struct {
		Cents []int64 `parquet-element:",decimal(2:12)"`
	}
	gives(t, mapreduce.JSONLines[prices](), `{"cents":[100,1200]}`, `{"Cents":[100,1200]}`)
	gives(t, mapreduce.JSONLines[prices](), `{"cents":[100,12.0]}`, ambiguous)
	gives(t, mapreduce.JSONLines[prices](), `{"cents":[1200e-2]}`, ambiguous)
	type tree []tree
	type nested struct {
		Cents  map[string]int64 `parquet-value:",decimal(2:12)"`
		Quoted int64            `json:",string" parquet:",decimal(2:12)"`
		Tree   tree             `parquet:",decimal(2:12)"`
	}
	const plain = `{"Cents":{"e.g.":1200},"Quoted":"5","Tree":[[]]}`
	gives(t, mapreduce.JSONLines[nested](), plain, plain)
	gives(t, mapreduce.JSONLines[nested](), strings.Replace(plain, "1200", "12.00", 1), "12.00 "+ambiguous)
	gives(t, mapreduce.JSONLines[nested](), strings.Replace(plain, "5", "5.0", 1), "5.0 "+ambiguous)
}

func TestCSVNulls(t *testing.T) {
	type row struct {
		S *string
		N *int
	}
	csvGives[row](t, options{}, "s,n\n\\N,\\N\n\"NULL\",NULL\nNA,n/a\n\"\\N\",1",
		`{"S":null,"N":null} {"S":"NULL","N":null} {"S":"NA","N":null} {"S":"\\N","N":1}`)
	csvGives[row](t, options{}, "s,n\nNULL,1", "NULL may be a word or a null: set the option Nulls")
	csvGives[row](t, options{Nulls: []string{"NULL", "-1"}}, "s,n\nNULL,-1\n\\N,2", `{"S":null,"N":null} {"S":"\\N","N":2}`)
	csvGives[row](t, options{Nulls: []string{""}}, "s,n\nNULL,", `{"S":"NULL","N":null}`)
	csvGives[struct{ N int }](t, options{}, "n\nNULL", `column "N" is NULL, which a field of type int cannot be`)

	written := mapreducetest.Run(t, convert(mapreduce.JSONLines[row](), mapreduce.CSV[nothing, row]{}),
		files{"in": `{"s":"NULL"}` + "\n" + `{"s":"\\N"}`})
	csvGives[row](t, options{}, written.Files["part-00000.csv"], `{"S":"NULL","N":null} {"S":"\\N","N":null}`)
}

func TestKeepEmptyReadsBackWhatCSVWrites(t *testing.T) {
	type row struct {
		S *string
		N *int
	}
	const rows = `{"S":"","N":1} {"S":null,"N":2} {"S":null,"N":null} {"S":"","N":null}`
	written := mapreducetest.Run(t, convert(mapreduce.JSONLines[row](), mapreduce.CSV[nothing, row]{}),
		files{"in": strings.ReplaceAll(rows, " ", "\n")}).Files["part-00000.csv"]
	equal(t, written, "S,N\n\"\",1\n,2\n,\n\"\",\n")
	csvGives[row](t, options{KeepEmpty: true}, written, rows)

	result := mapreducetest.Run(t, csvToJSON[row](), files{"in": written})
	equal(t, result.Lines(), []string{`{"S":null,"N":1}`, `{"S":null,"N":2}`})
	equal(t, len(result.Warnings), 1)
}

func TestTextKeepsTheInstantOfATime(t *testing.T) {
	result := mapreducetest.Run(t, convert[time.Time](mapreduce.JSONLines[time.Time](), nil), files{"in": `"1970-12-31 23:15:30-00:44:30"`})
	equal(t, result.Lines(), []string{"1971-01-01 00:00:00 +0000 UTC"})
}

func TestCSVTimesAsDatabasesWriteThem(t *testing.T) {
	type row struct{ At time.Time }
	for text, want := range map[string]string{
		"2026-01-31 15:04:05+00":       "2026-01-31T15:04:05Z",
		"2026-01-31 15:04:05.25-03":    "2026-01-31T15:04:05.25-03:00",
		"2026-01-31 15:04:05 +0530":    "2026-01-31T15:04:05+05:30",
		"2026-01-31T15:04:05.000+0100": "2026-01-31T15:04:05+01:00",
		"2026-01-31 15:04:05 UTC":      "2026-01-31T15:04:05Z",
		"2026/01/31 9:04":              "2026-01-31T09:04:00Z",
	} {
		csvGives[row](t, options{}, "at\n"+text, `{"At":"`+want+`"}`)
	}
	csvGives[row](t, options{}, "at\n01/02/2026", "needs the option TimeLayouts")
	csvGives[row](t, options{}, "at\n2026-01-31 15:04:05 CST", "is not a time")
	csvGives[row](t, options{TimeLayouts: []string{"02/01/2006"}}, "at\n01/02/2026", `{"At":"2026-02-01T00:00:00Z"}`)
	csvGives[row](t, options{TimeLayouts: []string{"2006 MST"}}, "at\n2026 CST", "gives no offset")
}

func TestCSVSeparatorEscapeAndNoHeader(t *testing.T) {
	type row struct {
		S string
		N int
	}
	const bySpark = "s,n\n" + `"say \"hi\", \\ \x",1` + "\n" + `C:\,2`
	csvGives[row](t, options{}, bySpark, "set the option Escape")
	csvGives[row](t, options{Escape: '\\'}, bySpark, `{"S":"say \"hi\", \\ \\x","N":1} {"S":"C:\\","N":2}`)
	csvGives[row](t, options{Separator: ':'}, "s:n\na,b:1", `{"S":"a,b","N":1}`)
	csvGives[row](t, options{Separator: 1, NoHeader: true}, "\ufeffa\x011\nb\x012\x01\n", `{"S":"a","N":1} {"S":"b","N":2}`)
	csvGives[row](t, options{NoHeader: true}, "a;1", `the struct has 2 columns and this row, cut at ',', has 1`)
	csvGives[row](t, options{}, "a,1", "NoHeader")
	csvGives[row](t, options{Separator: '§'}, "s§n", "ASCII")

	job := convert(mapreduce.CSVRowsWith[row](options{NoHeader: true}), mapreduce.JSON[nothing, row]{})
	equal(t, len(mapreducetest.Run(t, job, files{"in": strings.Repeat("\"a\",1\n", 20)}, "--split-size=13B").Lines()), 20)
}

func TestJSONValuesAreReadExactlyOrRejected(t *testing.T) {
	type node struct {
		Next *node `json:",omitempty"`
		Size uint8
	}
	type row struct {
		ID     int64
		Name   string         `json:",omitempty"`
		Amount float64        `json:",omitempty"`
		Big    int64          `json:",omitempty,string"`
		Sizes  []int          `json:",omitempty"`
		Pair   *[2]int        `json:",omitempty"`
		ByDay  map[int]*bool  `json:",omitempty"`
		Tree   *node          `json:",omitempty"`
		At     time.Time      `json:",omitzero"`
		Rest   map[string]any `json:",omitempty"`
	}
	for content, want := range map[string]string{
		`{"user_id":5}`:                      `column "ID": it is missing, which a field of type int64 cannot be`,
		`{"id":null}`:                        `column "ID": it is null`,
		`{"id":3.0,"amount":null}`:           `{"ID":3}`,
		`{"id":9.007199254740993e15}`:        `{"ID":9007199254740993}`,
		`{"id":"3"}`:                         "a number in quotes needs the tag",
		`{"id":3.5}`:                         "3.5 does not fit int64",
		`{"_id":{},"id":1}`:                  `{"ID":1}`,
		`{"id":1,"id":2}`:                    "has it twice",
		`{"id":1} {"id":2}`:                  "follows the value",
		`{"id":1,}`:                          "invalid character",
		`{"id":1`:                            "cut short",
		`{"id":1,"amount":9007199254740993}`: "does not fit float64",
		`{"id":1,"rest":{"a":[9007199254740993]}}`: `column "Rest.a[]": 9007199254740993 does not fit float64`,
		`{"id":1,"rest":{"a":[1,"b",null,true]}}`:  `{"ID":1,"Rest":{"a":[1,"b",null,true]}}`,
		`{"id":1,"big":"12"}`:                      `{"ID":1,"Big":"12"}`,
		`{"id":1,"sizes":[1,null]}`:                `column "Sizes[]": it is null`,
		`{"id":1,"pair":[1,2,3]}`:                  "does not fit [2]int",
		`{"id":1,"by_day":{"1":null}}`:             `{"ID":1,"ByDay":{"1":null}}`,
		`{"id":1,"name":"\ud83d"}`:                 "surrogate",
		`{"id":1,"x":"\ud83d","name":"\u00e9\n"}`:  `{"ID":1,"Name":"é\n"}`,
		`{"id":1,"at":"2026-01-31 15:04:05+00"}`:   `{"ID":1,"At":"2026-01-31T15:04:05Z"}`,

		`{"id":1,"tree":{"next":{"size":1},"size":2}}`:   `{"ID":1,"Tree":{"Next":{"Size":1},"Size":2}}`,
		`{"id":1,"tree":{"next":{"size":256},"size":2}}`: `column "Tree.Next.Size": 256 does not fit uint8`,

		`{"id":1,"rest":{"a":` + strings.Repeat("[", 500) + strings.Repeat("]", 500) + "}}": "nested more than",
	} {
		gives(t, mapreduce.JSONLines[row](), content, want)
	}
}

func TestRejectedRowsCanBeMendedAndReadAgain(t *testing.T) {
	type row struct {
		Shop  string
		Count int
	}
	mapper := func(t *mapreduce.Task, rows iter.Seq[row], emit func(string, int)) error {
		for r := range rows {
			if r.Count < 0 {
				t.Reject(nil, errors.New("it is negative"))
			} else {
				emit(r.Shop, r.Count)
			}
		}
		return nil
	}
	job := mapreduce.Job[string, int]{Source: mapreduce.MapFrom(mapreduce.CSVRows[row](), mapper)}
	bad := []string{"Zo\xeb;1;", "a;x;\"" + strings.Repeat("long\r\n", 20<<10) + `"`, `"b"; -1 ;note`}
	result := mapreducetest.Run(t, job, files{"in": "shop;count;note\r\n" + strings.Join(bad, "\r\nok;1;\r\n")}, "--max-bad-records=3")
	var listed []string
	for line := range strings.Lines(result.Files["_rejected/stage0-task0.jsonl"]) {
		var record task.BadRecord
		must(t, json.Unmarshal([]byte(line), &record))
		equal(t, record.Header, "shop;count;note")
		if record.Base64 != nil {
			record.Record = string(record.Base64)
		}
		listed = append(listed, record.Record)
	}
	equal(t, listed, bad)
}
