package streaming_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestJSONLinesBecomeParquetAndComeBack(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	const schema = "heddle.output.schema=id bigint not null, `unit price` DECIMAL(20,2), ratio double, day date, at timestamp, " +
		"raw binary, tags array<string>, sizes map<int,struct<w:float,h:boolean>>"
	const full = `{"id":9007199254740993,"unit price":"-0.05","ratio":"NaN","day":"1960-03-04","at":"2026-01-31T15:04:05.000001Z",` +
		`"raw":"/wA=","tags":["a\tb",null],"sizes":{"1":{"w":2.0,"h":true},"2":null}}`
	s.Write("in", full+"\n\nkey\t{\"ID\":2.0,\"unit_price\":1.5}\n{\"id\":3,\t\"tags\":[]}\n")
	s.MustRun("mr", "streaming", "-input", "in", "-output", "table", "-mapper", "cat", "-reducer", "NONE",
		"-D", "mapreduce.job.maps=1", "-outputformat", "parquet", "-D", schema)
	equal(t, strings.Join(s.Files("table"), " "), "_SUCCESS part-00000.parquet")
	got, _ := succeeds(s, "-input table -inputformat parquet -reducer NONE")
	const nulls = `"ratio":null,"day":null,"at":null,"raw":null`
	equal(t, got, full+"\n"+`{"id":2,"unit price":"1.50",`+nulls+`,"tags":null,"sizes":null}`+"\n"+
		`{"id":3,"unit price":null,`+nulls+`,"tags":[],"sizes":null}`+"\n")

	for line, cause := range map[string]string{
		`{"id":1,"unit price":0.001}`:          `column "unit price": "0.001" does not fit decimal(20,2)`,
		`{"id":1,"day":"2026-01-31 10:00:00"}`: "does not fit date",
		`{"id":1,"note":"x"}`:                  `column "note": the schema has no such column`,
		`{"id":"1.000"}`:                       `"1.000" does not fit int64`,
		`{"tags":[]}`:                          `column "id": it cannot be null`,
		"word\t1":                              `writing the line "1" as Parquet`,
	} {
		s.Write("in", line)
		mentions(t, fails(s, "-input in -mapper cat -outputformat parquet", "-D", schema), cause)
	}
	mentions(t, fails(s, "-input in -outputformat parquet"), "needs a schema")
	mentions(t, fails(s, "-input in -outputformat parquet -D 'heddle.output.schema=id number'"), `has "number" where it needs a type`)
	mentions(t, fails(s, "-input in -inputformat parquet"), "not Parquet")
}

func TestTablesArriveAsJSONLinesAtAnySplitSize(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	var file bytes.Buffer
	schema := avro.MustParse(`{"type": "record", "name": "R",
		"fields": [{"name": "id", "type": "string"}, {"name": "note", "type": "string"}]}`)
	w, err := ocf.NewWriter(&file, schema, ocf.WithBlockBytes(50))
	check(t, err)
	csv, want := "\ufeffid;note\r\n", ""
	for i := range 40 {
		check(t, w.Encode(map[string]any{"id": fmt.Sprintf("%03d", i), "note": "a;\n\"b\""}))
		csv += fmt.Sprintf("%03d;\"a;\n\"\"b\"\"\"\r\n", i)
		want += fmt.Sprintf(`{"id":"%03d","note":"a;\n\"b\""}`+"\n", i)
	}
	check(t, w.Close())
	s.Write("csv", csv)
	s.Write("avro", file.String())
	for _, format := range []string{"csv", "avro"} {
		for _, size := range []string{"1MiB", "150B"} {
			got, _ := succeeds(s, "-mapper cat -reducer NONE -D heddle.output.trailing.separator=false",
				"-input", format, "-inputformat", format, "--split-size", size)
			equal(t, got, want)
		}
	}
}

func TestCSVForStreamingIsReadOrRefused(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	const job = "-input in -inputformat csv -reducer NONE "
	for content, want := range map[string]string{
		"Sales,,\n\na,b,\n1,\\N,\n": `{"a":"1","b":null}`,
		",a\n0,x;y\n":               `{"":"0","a":"x;y"}`,
		"a\nx\ny;z\n":               `{"a":"x"}` + "\n" + `{"a":"y;z"}`,
		"a, in kg\tb\n1\t2\n":       `{"a, in kg":"1","b":"2"}`,
	} {
		s.Write("in", content)
		got, _ := succeeds(s, job)
		equal(t, got, want+"\n")
	}
	for content, cause := range map[string]string{
		"tags\na;b\nc;d\n":   "heddle.input.csv.separator",
		"a,a\n1,2\n":         `the column "a" twice`,
		"a,b\n\"\\\"x\",2\n": "heddle.input.csv.escape",
		"a,b\n1,2\n3\n4,5\n": "the header has 2 cells and this row has 1",
	} {
		s.Write("in", content)
		mentions(t, fails(s, job), cause)
	}
	s.Write("in", "a\x01b\n\"\\\"x\"\x01-\nshort\n")
	got, _ := succeeds(s, job+`-D heddle.input.csv.separator=\x01 -D heddle.input.csv.escape=\ -D heddle.input.csv.null=-`,
		"--max-bad-records=1")
	equal(t, got, `{"a":"\"x","b":null}`+"\n")
}

func TestTablesInAPipeline(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("in", "shop,total,count\nb,2.5,\na,1,3\n")
	s.Write("pack.yaml", `
output: packed
stages:
  - {name: rows, input: in, inputformat: csv, save: true, outputformat: parquet, schema: "shop string, total decimal(9,2), count int"}
`)
	s.Write("unpack.yaml", `
output: unpacked
stages:
  - {name: cells, input: in, inputformat: csv, reducers: 0}
  - name: rows
    input: packed
    inputformat: parquet
    inputs: [{from: cells, mapper: cat}]
    reducer: tr -d '\t'
    properties: {heddle.output.trailing.separator: false}
`)
	s.MustRun("mr", "pipeline", "pack.yaml")
	_, err := os.Stat(s.Path("packed/part-00000.parquet"))
	check(t, err)
	s.MustRun("mr", "pipeline", "unpack.yaml")
	equal(t, s.Parts("unpacked"), `{"shop":"a","total":"1","count":"3"}
{"shop":"a","total":"1.00","count":3}
{"shop":"b","total":"2.5","count":""}
{"shop":"b","total":"2.50","count":null}
`)
}
