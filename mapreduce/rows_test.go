package mapreduce_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"iter"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

type files = mapreducetest.Files

type sale struct {
	Shop      string
	UnitPrice float64
	Count     *int
}

func convert[R any](input mapreduce.Input[R], format mapreduce.Format[nothing, R]) mapreduce.Job[nothing, R] {
	return mapreduce.Job[nothing, R]{
		Source: mapreduce.MapFrom(input, func(_ *mapreduce.Task, rows iter.Seq[R], emit func(nothing, R)) error {
			for row := range rows {
				emit(nothing{}, row)
			}
			return nil
		}),
		MapOnly: true, Output: mapreduce.Output[nothing, R]{Format: format},
	}
}

func csvToJSON[R any]() mapreduce.Job[nothing, R] {
	return convert(mapreduce.CSVRows[R](), mapreduce.JSON[nothing, R]{})
}

func refused(t *testing.T, program mapreduce.Program, in files, args []string, causes ...string) {
	t.Helper()
	if _, err := mapreducetest.Try(t, program, in, args...); err == nil {
		t.Errorf("the job ran, but want %q", causes)
	} else {
		contains(t, err.Error(), causes...)
	}
}

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	const clean = "Shop,UnitPrice,Count\n\"Zoë\n\"\"A\"\"\",1.5,2\n5\" nails,2,\n"
	want := []string{`{"Shop":"Zoë\n\"A\"","UnitPrice":1.5,"Count":2}`, `{"Shop":"5\" nails","UnitPrice":2,"Count":null}`}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	must(t, err)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write([]byte(clean))
	must(t, err)
	must(t, zipper.Close())
	for name, content := range map[string]string{
		"clean":      clean,
		"windows":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old mac":    strings.NewReplacer("Count\n", "Count\r", "2\n", "2\r").Replace(clean),
		"unended":    strings.TrimSuffix(clean, "\n"),
		"semicolons": "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"padded":     strings.ReplaceAll(clean, ",", ", "),
		"empty rows": "\n,,\n" + strings.Replace(clean, "2\n", "2\n\n,,\n \n", 1) + ",,\n",
		"title":      "Sales of May,,\n\n" + clean,
		"joined":     strings.Replace(clean, "2\n", "2\n\ufeffShop,UnitPrice,Count\n", 1),
		"rearranged": "\ufeff\"count\",Note,Unit price ,SHOP,\n2,\xff, 1.5 ,\"Zoë\n\"\"A\"\"\",\n,,2,5\" nails\n",
		"floats":     strings.Replace(clean, "2\n", "2.0\n", 1),
		"utf-16":     wide,
		"in.gz":      zipped.String(),
	} {
		for _, size := range []string{"1MiB", "20B"} {
			t.Run(name+" "+size, func(t *testing.T) {
				result := mapreducetest.Run(t, csvToJSON[sale](), files{name: content, "blank": "\r\n"}, "--split-size="+size)
				equal(t, result.Lines(), want)
				equal(t, len(result.Warnings) == 1, name == "title")
			})
		}
	}
}

func TestCSVLineBreaksAcrossSplits(t *testing.T) {
	type note struct {
		ID   int
		Text string
	}
	var in strings.Builder
	rows := csv.NewWriter(&in)
	must(t, rows.Write([]string{"id", "text"}))
	var want []string
	for i := range 500 {
		text := strings.Repeat("7,looks like a row\n", i%9) + "end"
		must(t, rows.Write([]string{fmt.Sprint(i), text}))
		want = append(want, fmt.Sprintf(`{"ID":%d,"Text":%q}`, i, text))
	}
	rows.Flush()
	result := mapreducetest.Run(t, csvToJSON[note](), files{"in": in.String()}, "--split-size=3KiB")
	equal(t, result.Lines(), want)
	for name, part := range result.Files {
		if part == "" || len(result.Files) < 10 {
			t.Errorf("%s of %d parts has %d bytes: the file was not shared out", name, len(result.Files), len(part))
		}
	}
}

func TestCSVFaultsAreNamed(t *testing.T) {
	const header = "Shop,UnitPrice,Count\n"
	for content, cause := range map[string]string{
		"Shop,Price,Count\na,1,2\n":           `has the columns ["UnitPrice"]; the closest is ["Shop" "Price" "Count"]`,
		"Shop:UnitPrice:Count\na:1:2\n":       "cut at commas, semicolons, tabs or bars",
		"a,1,2\n":                             "no header",
		"shop,SHOP,UnitPrice,Count\n":         `the column "Shop" twice`,
		"Shop;UnitPrice;Count\na;1,5;2\n":     `column "UnitPrice": "1,5" is not a plain float64`,
		header + "a,1,2.000\n":                `"2.000" is ambiguous`,
		header + "a,,2\n":                     `column "UnitPrice" is empty`,
		header + "a,1,000,2\n":                "the header has 3 cells and this row has 4",
		header + "a,1\n":                      "the header has 3 cells and this row has 2",
		header + "Zo\xeb,1,2\n":               "not UTF-8",
		header + "\"a\"b,1,2\n":               "does not end with its quote",
		header + "\"open,1,2\nb,1,2\nc,1,2\n": "unreadable CSV: in the row at offset 21",
		header + strings.Repeat("x", 1<<20+1): "more than 1048576 bytes",
	} {
		refused(t, csvToJSON[sale](), files{"in": content}, nil, cause)
	}
	refused(t, csvToJSON[string](), files{"in": header}, nil, "cannot run", "must be a struct")
	refused(t, csvToJSON[struct{ Shop []int }](), files{"in": header}, nil, "cannot run", "unsupported type")
	refused(t, convert(mapreduce.JSONLines[int](), mapreduce.CSV[nothing, int]{}), files{"in": "1"}, nil, "cannot run", "must be a struct")
}

func TestCSVTimes(t *testing.T) {
	job := csvToJSON[struct{ At *time.Time }]()
	result := mapreducetest.Run(t, job, files{"in": "at\n2026-01-31\n2026-01-31 08:30:00\n2026-01-31T08:30:00+02:00\n"})
	equal(t, result.Lines(), []string{`{"At":"2026-01-31T00:00:00Z"}`, `{"At":"2026-01-31T08:30:00Z"}`, `{"At":"2026-01-31T08:30:00+02:00"}`})
	refused(t, job, files{"in": "at\n01/02/2026\n"}, nil, `"01/02/2026" is not a time such as`)
}

func TestJSONLinesToCSV(t *testing.T) {
	job := convert(mapreduce.JSONLines[sale](), mapreduce.CSV[nothing, sale]{Separator: ';'})
	in := "\ufeff{\"shop\":\"a;\\n\",\"unitprice\":12345678,\"count\":3}\r\n\r\n \n{\"shop\":\"b\",\"unit_price\":0,\"other\":[]}"
	equal(t, mapreducetest.Run(t, job, files{"in": in}).Files, files{"part-00000.csv": "Shop;UnitPrice;Count\n\"a;\n\";12345678;3\nb;0;\n"})
	equal(t, mapreducetest.Run(t, job, files{"in": "\n"}).Files, files{"part-00000.csv": "Shop;UnitPrice;Count\n"})
	for content, cause := range map[string]string{
		"\n\n\n{\"unitprice\":\"3\"}": "at offset 3",
		"[{},{}]":                     "one whole record on each line",
		"{\n\"count\": 3\n}\n":        "one whole record on each line",
		"null":                        "not an object",
		"{\"shop\":\"Zo\xeb\"}":       "not UTF-8",
	} {
		refused(t, job, files{"in": content}, nil, cause)
	}
}

// cents are spelled with two decimals.
type cents int

func (c *cents) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.Replace(string(text), ".", "", 1))
	*c = cents(n)
	return err
}

func TestCSVCellsKeepTheirMeaning(t *testing.T) {
	type row struct {
		Price  cents
		Refund *cents
		Code   []byte
		Weight float32
	}
	result := mapreducetest.Run(t, convert(mapreduce.CSVRows[row](), mapreduce.CSV[nothing, row]{}),
		files{"in": "price,refund,code,weight\n3.00,1.00,no. 1 ,2000000\n3.50,,abcd,0.1\n"})
	equal(t, result.Lines(), []string{"Price,Refund,Code,Weight", "300,100,no. 1 ,2000000", "350,,abcd,0.1"})
}

func TestTextHasNoAddressesAndFewExponents(t *testing.T) {
	type row struct {
		Count *int
		At    *time.Time
		Total big.Int
		Price float64
	}
	in := `{"Count":3,"At":"2026-01-31T00:00:00Z","Total":-12,"Price":1234567.5}` + "\n" + `{"Total":0,"Price":1e-30}`
	want := []string{"3\t2026-01-31 00:00:00 +0000 UTC\t-12\t1234567.5", "\t\t0\t1e-30"}
	equal(t, mapreducetest.Run(t, convert[row](mapreduce.JSONLines[row](), nil), files{"in": in}).Lines(), want)
	equal(t, mapreducetest.Run(t, convert[*row](mapreduce.JSONLines[*row](), nil), files{"in": in}).Lines(), want)
	equal(t, mapreducetest.Run(t, convert[float64](mapreduce.JSONLines[float64](), nil), files{"in": "1e6"}).Lines(), []string{"1000000"})
}

func TestJSONRefusesAStructThatItCannotSee(t *testing.T) {
	type hidden struct{ count int }
	refused(t, convert[hidden](mapreduce.JSONLines[hidden](), nil), files{"in": "{}"}, nil, "cannot run", "only exported fields")
	writing := mapreduce.Job[int, hidden]{
		Source: emitting(pair(1, hidden{count: 1})), Output: mapreduce.Output[int, hidden]{Format: mapreduce.JSON[int, hidden]{}},
	}
	refused(t, writing, nil, nil, "cannot run", "only exported fields")
	times := convert(mapreduce.JSONLines[time.Time](), mapreduce.JSON[nothing, time.Time]{})
	equal(t, mapreducetest.Run(t, times, files{"in": `"2026-01-31T00:00:00Z"`}).Lines(), []string{`"2026-01-31T00:00:00Z"`})
}
