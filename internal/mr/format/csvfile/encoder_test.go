package csvfile

import (
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func encodes[R any](t *testing.T, want string, rows ...R) {
	t.Helper()
	var out strings.Builder
	var row R
	e, err := NewEncoder(&out, ',', reflect.ValueOf(&row).Elem())
	for i := 0; i < len(rows) && err == nil; i++ {
		row = rows[i]
		err = e.Encode()
	}
	if out.String() != want || err != nil {
		t.Errorf("got %q and %v, want %q", &out, err, want)
	}
}

func TestEmptyTextIsToldFromNil(t *testing.T) {
	type label string
	type Inner struct{ C *label }
	type row struct {
		A *string
		B string
		*Inner
		D *int
	}
	encodes(t, "A,B,C,D\n\"\",,\"\",\n,,,\n", row{A: new(""), Inner: &Inner{new(label(""))}}, row{})
}

func TestATimeKeepsItsInstant(t *testing.T) {
	type wrapped struct{ time.Time }
	type row struct {
		A time.Time
		B *time.Time
		C any
		D wrapped
		E time.Time
	}
	at := time.Date(1970, 12, 31, 23, 15, 30, 0, time.FixedZone("MMT", -(44*60+30)))
	encodes(t, "A,B,C,D,E\n"+strings.Repeat("1971-01-01T00:00:00Z,", 4)+"1971-01-01T01:00:00+01:00\n",
		row{at, &at, at, wrapped{at}, at.In(time.FixedZone("", 3600))})
}

func TestKeepEmptyReadsEachEmptyRowOnceWhereverTheFileIsCut(t *testing.T) {
	for text, want := range map[string][]string{
		"a,b\n,\n\n1,\n\"\",\n \n,\n": {"", "1", "", ""},
		"a\n\n1\n\"\"\n\n\n2\n\n":     {"", "1", "", "", "", "2", ""},
	} {
		for _, ending := range []string{"\n", "\r\n", "\r"} {
			text := strings.ReplaceAll(text, "\n", ending)
			for size := 1; size <= len(text); size++ {
				var got []string
				for start := 0; start < len(text); start += size {
					got = append(got, cellsKeepingEmpty(t, text, start, min(start+size, len(text)))...)
				}
				if !slices.Equal(got, want) {
					t.Errorf("%q in ranges of %d: got %q, want %q", text, size, got, want)
				}
			}
		}
	}
}

// cellsKeepingEmpty reads the column "a" from a range of the text.
func cellsKeepingEmpty(t *testing.T, text string, start, end int) (cells []string) {
	t.Helper()
	r, err := newRangeReader(strings.NewReader(text), int64(start), int64(end), Options{Columns: []string{"a"}, KeepEmpty: true}, 6)
	for err == nil {
		var batch *Batch
		batch, err = r.Next()
		for i := 0; err == nil && i < len(batch.Faults); i++ {
			cells, err = append(cells, string(batch.Column(0).At(i))), batch.Faults[i]
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return cells
}
