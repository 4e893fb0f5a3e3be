package avro_test

import (
	"bytes"
	"fmt"
	"iter"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	library "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/avro"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

type record = map[string]any

func encode(t *testing.T, schema string, values ...any) string {
	t.Helper()
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, library.MustParse(schema), ocf.WithBlockBytes(100), ocf.WithCodec(ocf.SnappyCodec()))
	for i := 0; i < len(values) && err == nil; i++ {
		err = w.Encode(values[i])
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return file.String()
}

func toJSON[R any]() mapreduce.Job[int, R] {
	return mapreduce.Job[int, R]{
		Source: mapreduce.MapFrom(avro.Rows[R](), func(_ *mapreduce.Task, rows iter.Seq[R], emit func(int, R)) error {
			for row := range rows {
				emit(0, row)
			}
			return nil
		}),
		MapOnly: true, Output: mapreduce.Output[int, R]{Format: mapreduce.JSON[int, R]{}, Lazy: true},
	}
}

func reads[R any](t *testing.T, file string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, mapreducetest.Run(t, toJSON[R](), mapreducetest.Files{"in.avro": file}).Lines()); diff != "" {
		t.Error(diff)
	}
}

func refuses[R any](t *testing.T, file, cause string) {
	t.Helper()
	if _, err := mapreducetest.Try(t, toJSON[R](), mapreducetest.Files{"in.avro": file}); !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("got %v, want %q", err, cause)
	}
}

func TestEachRowIsReadOnceAtAnySplitSize(t *testing.T) {
	var values []any
	var want []string
	for i := range 300 {
		values, want = append(values, i), append(want, fmt.Sprintf(`{"Value":%d}`, i))
	}
	file := encode(t, `"long"`, values...)
	for _, size := range []string{"1MiB", "300B", "11B"} {
		result := mapreducetest.Run(t, toJSON[struct{ Value int }](), mapreducetest.Files{"in": file}, "--split-size="+size)
		if diff := cmp.Diff(want, result.Lines()); diff != "" || (len(result.Files) == 1) != (size == "1MiB") {
			t.Errorf("at %s, %d maps read rows: %s", size, len(result.Files), diff)
		}
	}
	refuses[struct{ Value int }](t, file[:len(file)-20], "not Avro, or damaged")
	refuses[struct{ Value int }](t, file[:30], "not Avro, or damaged")
	refuses[struct{ Value int }](t, "value\n1\n", "not Avro, or damaged")
}

func TestValuesAreReadExactlyOrRefused(t *testing.T) {
	file := encode(t, `{"type": "record", "name": "Sale", "fields": [
		{"name": "sale_id", "type": "long"},
		{"name": "note", "type": ["null", "string"]},
		{"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
		{"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
		{"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["CASH", "CARD"]}},
		{"name": "other", "type": "Kind"}]}`,
		record{"sale_id": 1<<53 + 1, "note": nil, "price": big.NewRat(-5, 100), "at": -1, "kind": "CARD", "other": "CASH"})
	type sale struct {
		SaleID      int64
		Note, Added *string
		Cents       int64 `avro:"price,decimal(2:18)"`
		At          time.Time
		Kind, Other string
	}
	reads[sale](t, file,
		`{"SaleID":9007199254740993,"Note":null,"Added":null,"Cents":-5,"At":"1969-12-31T23:59:59.999999Z","Kind":"CARD","Other":"CASH"}`)
	refuses[struct{ SaleID float64 }](t, file, `row 1: column "sale_id": 9007199254740993 does not fit float64`)
	refuses[struct{ Note string }](t, file, `column "note": a null does not fit string`)
	refuses[struct{ Price float64 }](t, file, `column "price": it holds decimal(9,2)`)
	refuses[struct{ Shop string }](t, file, `there is no column "Shop"`)
}

func TestUnionsAndRecordsWithinThemselves(t *testing.T) {
	file := encode(t, `{"type": "record", "name": "Event", "namespace": "shop", "fields": [
		{"name": "size", "type": ["int", "null"]},
		{"name": "body", "type": ["null", "long", "string", {"type": "record", "name": "Point", "fields": [{"name": "x", "type": "int"}]}]},
		{"name": "cause", "type": ["null", "Event"]}]}`,
		record{"size": 1, "body": int64(2), "cause": nil},
		record{"size": nil, "body": record{"x": 3}, "cause": record{"size": nil, "body": nil, "cause": nil}},
		record{"size": nil, "body": nil, "cause": nil})
	type event struct {
		Size *int
		Body *struct {
			Member0 *int
			Member2 *struct{ X int }
		}
	}
	reads[event](t, file,
		`{"Size":1,"Body":{"Member0":2,"Member2":null}}`, `{"Size":null,"Body":{"Member0":null,"Member2":{"X":3}}}`,
		`{"Size":null,"Body":null}`)
	refuses[struct{ Cause *struct{ Size *int } }](t, file, "Event within itself")
}
