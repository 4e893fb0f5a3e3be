package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	library "github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/mr/format/parquetfile"
	"github.com/heddle/heddle/internal/mr/format/table"
	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
	"github.com/heddle/heddle/mapreduce/parquet"
)

type sale struct {
	ID    int64    `parquet:"id"`
	Shop  string   `parquet:"shop"`
	Price float64  `parquet:"price"`
	Note  *string  `parquet:"note"`
	Tags  []string `parquet:"tags,list"`
}

func sales(n int) (rows []sale) {
	for i := range n {
		rows = append(rows, sale{ID: int64(i), Shop: fmt.Sprint("shop ", i%7), Price: float64(i) / 4, Tags: []string{fmt.Sprint(i), "x"}[:i%3]})
		if i%2 == 0 {
			rows[i].Note = new(fmt.Sprint("note ", i))
		}
	}
	return rows
}

func encode[R any](t *testing.T, rows []R) string {
	var file bytes.Buffer
	if err := library.Write(&file, rows, library.MaxRowsPerRowGroup(100)); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// copyRows collects each task's rows first, so that one that is reused shows.
func copyRows[R any]() mapreduce.Job[struct{}, R] {
	return mapreduce.Job[struct{}, R]{
		Source: mapreduce.MapFrom(parquet.Rows[R](), func(_ *mapreduce.Task, rows iter.Seq[R], emit func(struct{}, R)) error {
			for _, row := range slices.Collect(rows) {
				emit(struct{}{}, row)
			}
			return nil
		}),
		MapOnly: true,
		Output:  mapreduce.Output[struct{}, R]{Format: parquet.Format[struct{}, R]{}},
	}
}

func TestEachRowIsReadOnceAtAnySplitSize(t *testing.T) {
	want := sales(1000)
	for _, size := range []string{"1MiB", "7KiB", "1500B"} {
		result := mapreducetest.Run(t, copyRows[sale](), mapreducetest.Files{"in.parquet": encode(t, want)}, "--split-size="+size)
		var got []sale
		busy := 0
		for i := range len(result.Files) {
			part := result.Files[fmt.Sprintf("part-%05d.parquet", i)]
			rows, err := library.Read[sale](strings.NewReader(part), int64(len(part)))
			if err != nil {
				t.Fatal(err)
			}
			got, busy = append(got, rows...), busy+min(1, len(rows))
		}
		if diff := cmp.Diff(want, got); diff != "" || len(result.Warnings) > 0 || (busy == 1) != (size == "1MiB") {
			t.Errorf("at %s, %d maps read rows, with the warnings %q: %.2000s", size, busy, result.Warnings, diff)
		}
	}
}

func TestWhatIsNotParquetIsRefused(t *testing.T) {
	zipped := copyRows[sale]()
	zipped.Output.Compression = mapreduce.Gzip
	whole := encode(t, sales(10))
	damaged := []byte(whole)
	damaged[bytes.Index(damaged, []byte("shop 3"))]++
	for _, c := range []struct {
		job                 mapreduce.Program
		name, content, want string
	}{
		{copyRows[struct{ Price int }](), "in", whole, `row 2: column "price": 0.25 does not fit int: use float64`},
		{zipped, "in", whole, "leave the Output's Compression unset"},
		{copyRows[int](), "in", whole, "must be a struct"},
		{copyRows[sale](), "in", "id,shop\n1,a\n", "not Parquet, or damaged"},
		{copyRows[sale](), "in", whole[:len(whole)-9], "not Parquet, or damaged"},
		{copyRows[sale](), "in", string(damaged), "not Parquet, or damaged"},
		{copyRows[sale](), "in.gz", whole, "decompress it first"},
	} {
		if _, err := mapreducetest.Try(t, c.job, mapreducetest.Files{c.name: c.content}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestALargeFileHasSeveralRowGroupsAndKeepsNoLoan(t *testing.T) {
	type blob struct{ Data []byte }
	var file bytes.Buffer
	w, err := parquet.Format[int, blob]{}.NewWriter(&file)
	if err != nil {
		t.Fatal(err)
	}
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, 64<<10)
	for i := range 300 {
		_, _ = random.Read(data)
		data[0] = byte(i)
		if err := w.Write(0, blob{data}); err != nil {
			t.Fatal(err)
		}
	}
	if file.Len() == 0 {
		t.Error("the writer holds all its rows in memory")
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	rows, err := library.Read[blob](bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil || len(rows) != 300 {
		t.Fatalf("read %d rows: %v", len(rows), err)
	}
	for i, row := range rows {
		if row.Data[0] != byte(i) {
			t.Fatalf("row %d has the bytes of row %d", i, row.Data[0])
		}
	}
}

var endOfTime = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

func TestATimeIsWrittenAsItIsOrRefused(t *testing.T) {
	type visit struct{ Left *time.Time }
	type row struct {
		Plain    time.Time
		Optional time.Time `parquet:",optional"`
		Micros   time.Time `parquet:",timestamp(microsecond)"`
		Visits   []visit
	}
	now := time.Date(2026, 1, 31, 0, 0, 0, 1, time.UTC)
	for refusal, want := range map[string]row{
		"":                      {Plain: now, Micros: endOfTime, Visits: []visit{{&now}, {}}},
		`"Plain": 0001-01-01`:   {},
		`"Optional": 9999`:      {Plain: now, Optional: endOfTime},
		`"Visits[].Left": 9999`: {Plain: now, Visits: []visit{{&now}, {&endOfTime}}},
	} {
		var file bytes.Buffer
		w, err := parquet.Format[int, row]{}.NewWriter(&file)
		if err != nil {
			t.Fatal(err)
		}
		if errWrite, errClose := w.Write(0, want), w.Close(); errWrite != nil || errClose != nil || refusal != "" {
			if refusal == "" || !strings.Contains(fmt.Sprint(errWrite), refusal) || !errors.Is(errClose, errWrite) {
				t.Errorf("got %v from Write and %v from Close, want %q from both", errWrite, errClose, refusal)
			}
			continue
		}
		got, err := library.Read[row](bytes.NewReader(file.Bytes()), int64(file.Len()))
		if diff := cmp.Diff([]row{want}, got); diff != "" || err != nil {
			t.Error(diff, err)
		}
	}
}

// Without checksums a changed byte may be another value, but it is never a crash.
func TestDamageIsAnErrorAndNotAPanic(t *testing.T) {
	whole, random := written(t, sales(50)...), rand.New(rand.NewPCG(1, 2))
	refused := 0
	for range 2000 {
		damaged := []byte(whole)
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		rows, err := parquetfile.NewReader(bytes.NewReader(damaged), 0, int64(len(damaged)))
		if err == nil {
			err = table.Read(rows, "parquet", nil, func(sale, int64) bool { return true })
		}
		if errors.Is(err, table.ErrInvalid) {
			refused++
		} else if err != nil {
			t.Fatal(err)
		}
	}
	if refused < 500 {
		t.Errorf("only %d files were refused", refused)
	}
}
