package csvfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/mr/format/table"
)

const benchmarkRows = 100_000

// sales writes rows of about 70 bytes. row is the format of their six cells.
func sales(row string) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	text := []byte("id,shop,customer,price,sold,note\n")
	for i := range benchmarkRows {
		sold := time.Unix(1767225600+random.Int64N(5e6), 0).UTC().Format(time.DateTime)
		text = fmt.Appendf(text, row, i, fmt.Sprint("shop-", random.IntN(20000)), random.IntN(500000), float64(random.IntN(100000))/100,
			sold, "note "+strings.Repeat("x", 8+random.IntN(12)))
	}
	return text
}

func benchmarkStructs[R any](b *testing.B, text []byte) {
	o := Options{StructSize: reflect.TypeFor[R]().Size()}
	records := make([]R, BatchRows(o.StructSize))
	columns, _ := table.RowColumns(reflect.TypeFor[R](), "csv")
	var parsers []table.ColumnParser
	for i, column := range columns {
		parse, _ := table.Spelling{}.ColumnParser(&columns[i], reflect.ValueOf(records))
		o.Columns, parsers = append(o.Columns, column.Name), append(parsers, parse)
	}
	for b.Loop() {
		r, err := NewReader(bytes.NewReader(text), o)
		for err == nil {
			var batch *Batch
			if batch, err = r.Next(); err == nil {
				clear(records[:len(batch.Faults)])
				for i, parse := range parsers {
					parse(batch.Column(i), batch.Faults)
				}
				err = errors.Join(batch.Faults...)
			}
		}
		if !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchmarkRows), "ns/row")
}

func BenchmarkStructs(b *testing.B) {
	type two struct {
		Shop     string
		Customer int64
	}
	type six struct {
		ID       int
		Shop     string
		Customer *int64
		Price    float64
		Sold     time.Time
		Note     *string
	}
	for _, c := range []struct{ name, row string }{
		{"plain", "%d,%s,%d,%.2f,%s,%s\n"},
		{"quoted", `"%d","%s","%d","%.2f","%s","%s"` + "\r\n"},
		{"escapes", `%d,%s,%d,%.2f,%s,"é ""%s"""` + "\n"},
		{"stray", `%d,%s,%d,%.2f,%s,%s 5"` + "\n"},
	} {
		text := sales(c.row)
		b.Run(c.name+"/two", func(b *testing.B) { benchmarkStructs[two](b, text) })
		b.Run(c.name+"/six", func(b *testing.B) { benchmarkStructs[six](b, text) })
	}
}

func BenchmarkFindingARange(b *testing.B) {
	text := sales("%d,%s,%d,%.2f,%s,%s\n")
	for b.Loop() {
		if _, err := NewRangeReader(bytes.NewReader(text), 1<<20, 4<<20, Options{Columns: []string{"shop"}}); err != nil {
			b.Fatal(err)
		}
	}
}
