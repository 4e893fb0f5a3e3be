package csvfile

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/format"
)

// readRanges reads a file in ranges of one size. It also counts those with rows.
func readRanges(text string, size, limit int, escape byte) (rows []string, busy int, _ error) {
	for start := 0; start < len(text); start += size {
		o := Options{Columns: []string{"a", "b"}, Escape: escape}
		r, err := newRangeReader(strings.NewReader(text), int64(start), int64(min(start+size, len(text))), o, limit)
		before := len(rows)
		for err == nil {
			var batch *Batch
			batch, err = r.Next()
			for i := 0; err == nil && i < len(batch.Faults); i++ {
				_, offset := batch.Row(i)
				rows = append(rows, fmt.Sprintf("%d %q %v", offset, [][]byte{batch.Column(0).At(i), batch.Column(1).At(i)}, batch.Faults[i]))
			}
		}
		if !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
		busy += min(1, len(rows)-before)
	}
	return rows, busy, nil
}

func TestRangesTileAFileWhereverTheyAreCut(t *testing.T) {
	// Here each quote could as well close a cell as open one, so no boundary is
	// certain, and the first range reads all.
	const ambiguous = "cells of line breaks"
	const bySpark = "escapes"
	random := rand.New(rand.NewPCG(1, 1))
	for name, pieces := range map[string][]string{
		"prose":             {"x", "yz", " ", ",", "\n", `"`},
		"rows within cells": {"\n1,2", "\n", `"3","4"`, "a,b\n"},
		"no quotes":         {"x", "y"},
		bySpark:             {"x", `\`, ",", "\n", `"`},
		ambiguous:           {"\n"},
	} {
		text, want := "\ufeffa,b\r\n", []string(nil)
		escape, escaper := byte(0), strings.NewReplacer(`"`, `""`)
		if name == bySpark {
			escape, escaper = '\\', strings.NewReplacer(`"`, `\"`, `\`, `\\`)
		}
		for i := range 30 {
			cells := []string{"", fmt.Sprint(i)}
			for range random.IntN(4) {
				cells[0] += pieces[random.IntN(len(pieces))]
			}
			want = append(want, fmt.Sprintf("%d %q <nil>", len(text), cells))
			if strings.ContainsAny(cells[0], ",\n\"") {
				cells[0] = `"` + escaper.Replace(cells[0]) + `"`
			}
			text += strings.Join(cells, ",") + []string{"\n", "\r\n", "\r", "\n\n,\n"}[random.IntN(4)]
		}
		for _, size := range []int{3, 40} {
			got, busy, err := readRanges(text, size, 48, escape)
			if err != nil || !slices.Equal(got, want) || (busy < 3) != (name == ambiguous) {
				t.Errorf("%s, in ranges of %d, of which %d have rows: %v\n got %q\nwant %q", name, size, busy, err, got, want)
			}
		}
	}
}

func TestAnyTextReadsAlikeWholeAndInRanges(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	succeeded := 0
	for i := range 300 {
		escape := []byte{0, 'x'}[i%2]
		text := "a,b\n"
		for range 30 {
			text += []string{`"`, `","`, ",", ",", "\n", "\n", "\r", "x", "y", "1,2\n"}[random.IntN(10)]
		}
		want, _, wantErr := readRanges(text, len(text), 24, escape)
		got, _, err := readRanges(text, 3+random.IntN(12), 24, escape)
		if !slices.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("%q:\n got %q, %v\nwant %q, %v", text, got, err, want, wantErr)
		}
		if err == nil {
			succeeded++
		}
	}
	if succeeded < 30 {
		t.Errorf("only %d texts could be read", succeeded)
	}
}

func TestAnUnclosedQuoteIsRefusedAtTheLimit(t *testing.T) {
	text := "a,b\n1,\"open\n" + strings.Repeat("2,3\n", 50)
	if _, _, err := readRanges(text, 30, 64, 0); !errors.Is(err, format.ErrTooLong) {
		t.Errorf("got %v", err)
	}
}

func TestLongCellsInDifferentColumnsShareTheirMemory(t *testing.T) {
	const columns, length = 40, 100_000
	var text strings.Builder
	for i := range columns {
		fmt.Fprintf(&text, "c%d,", i)
	}
	for i := range columns {
		fmt.Fprintf(&text, "\n%s\"\"\"%s\"%s", strings.Repeat(",", i), strings.Repeat("x", length), strings.Repeat(",", columns-i))
	}
	r, err := NewReader(strings.NewReader(text.String()), Options{Separator: ','})
	if err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range columns {
		if batch, err := r.Next(); err != nil || len(batch.Column(i).At(0)) != 1+length {
			t.Fatalf("row %d is not read whole: %v", i, err)
		}
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > columns*length/2 {
		t.Errorf("rows of %d bytes took %d", length, allocated)
	}
}

// described lists all that a reader gives, and checks the length of each batch.
func described(t *testing.T, r *Reader) (rows []string) {
	t.Helper()
	for {
		batch, err := r.Next()
		if err != nil {
			return append(rows, err.Error())
		} else if len(batch.Faults) > BatchRows(r.options.StructSize) {
			t.Fatalf("a batch for structs of %d bytes has %d rows", r.options.StructSize, len(batch.Faults))
		}
		for i, fault := range batch.Faults {
			text, offset := batch.Row(i)
			row := fmt.Sprintf("%d %q %v", offset, text, fault)
			for column := range r.options.Columns {
				row += fmt.Sprintf(" %q %t", batch.Column(column).At(i), batch.Column(column).Spans[i].Quoted)
			}
			rows = append(rows, row)
		}
	}
}

func FuzzBatchesHaveWhatIsReadRowByRow(f *testing.F) {
	for _, rows := range []string{
		"1,2\n", `"1",""""` + "\r\n", "A,b\n_a,b\n\"a\",\"b\"\n\ufeffa,b\nab,b\n", ",\n\"\",\n \t,\n\" \",\n\u00a0,\n,1\n",
		"1\n1,2,\n1,2,3\n", "\xe9,1\n1,é\n", "1,2\n\"1\"x,2\n", `"\"", 2` + "\n",
	} {
		f.Add(strings.Repeat(rows, 150), false, false)
		f.Add(strings.Repeat(rows, 150), true, true)
	}
	f.Fuzz(func(t *testing.T, rows string, padded, escapes bool) {
		text, o := "a,b\n"+rows, Options{Columns: []string{"b", "a"}, Separator: ','}
		if padded {
			text = "a, b\n" + rows
		}
		if escapes {
			o.Escape = '\\'
		}
		batches, err := NewReader(strings.NewReader(text), o)
		if err != nil {
			t.Fatal(err)
		}
		// So large a struct is read alone, and without startsData every row gets every check.
		o.StructSize = 1 << 20
		single, _ := NewReader(strings.NewReader(text), o)
		clear(single.startsData[:])
		if got, want := described(t, batches), described(t, single); !slices.Equal(got, want) {
			t.Fatalf("%q:\n got %q\nwant %q", text, got, want)
		}
	})
}

func TestABatchOfLargeStructsHasFewRows(t *testing.T) {
	for size, want := range map[uintptr]int{0: 128, 100: 128, 16 << 10: 4, 1 << 20: 1} {
		r, err := NewReader(strings.NewReader("a\n"+strings.Repeat("1\n", 200)), Options{StructSize: size})
		if err != nil {
			t.Fatal(err)
		}
		if batch, err := r.Next(); err != nil {
			t.Fatal(err)
		} else if len(batch.Faults) != want {
			t.Errorf("structs of %d bytes: got %d rows, want %d", size, len(batch.Faults), want)
		}
	}
}
