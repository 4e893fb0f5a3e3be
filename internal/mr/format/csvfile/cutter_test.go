package csvfile

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/format/table"
)

type cutRow struct {
	cells             []string
	quoted            []bool
	next              int64
	misquoted, hidden bool // hidden: it has bytes that are not ASCII, and the index does not say so
}

func cutAll(t *testing.T, d dialect, r io.Reader) (rows []cutRow) {
	t.Helper()
	c := newCutter(d, MaxRowBytes)
	c.start(0, nil, r)
	for {
		if err := c.cut(); errors.Is(err, io.EOF) {
			return rows
		} else if err != nil {
			t.Fatal(err)
		}
		cut := cutRow{next: c.next(), misquoted: c.isMisquoted()}
		cut.hidden = !c.nonASCII && slices.ContainsFunc(c.text(c.row), func(b byte) bool { return b >= 0x80 })
		for i := range c.width() {
			var chosen table.Cells
			c.choose(&chosen, []row{c.row}, i, nil)
			if string(chosen.At(0)) != string(c.cell(i)) {
				t.Fatalf("a cell of %q is both %q and %q", c.text(c.row), chosen.At(0), c.cell(i))
			}
			cut.cells, cut.quoted = append(cut.cells, string(chosen.At(0))), append(cut.quoted, chosen.Spans[0].Quoted)
		}
		rows = append(rows, cut)
	}
}

// checkCutting compares the blocks with the machine, which gets all of a stream that comes byte by
// byte, and both with encoding/csv wherever that has the same rules.
func checkCutting(t *testing.T, text string, padded, escapes bool) (byLibrary bool) {
	t.Helper()
	d := dialect{separator: ',', padded: padded}
	if escapes {
		d.escape = '\\'
	}
	got, want := cutAll(t, d, strings.NewReader(text)), cutAll(t, d, iotest.OneByteReader(strings.NewReader(text)))
	if fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) || slices.ContainsFunc(got, func(r cutRow) bool { return r.hidden }) {
		t.Fatalf("%q in %+v:\n got %+v\nwant %+v", text, d, got, want)
	}
	library := csv.NewReader(strings.NewReader(text))
	library.FieldsPerRecord = -1
	records, err := library.ReadAll()
	if err != nil || padded || escapes || strings.Count(text, "\r") != strings.Count(text, "\r\n") {
		return false
	}
	got = slices.DeleteFunc(got, func(r cutRow) bool { return slices.Equal(r.cells, []string{""}) && !r.quoted[0] })
	if !slices.EqualFunc(got, records, func(r cutRow, record []string) bool { return !r.misquoted && slices.Equal(r.cells, record) }) {
		t.Fatalf("%q:\n got %+v\nwant %q", text, got, records)
	}
	return true
}

func FuzzRowsAreCutAsEncodingCSVDoes(f *testing.F) {
	for _, row := range []string{"1,é,\n", `7,"a,""b""",x` + "\r\n", `"a` + "\r\n" + `b",""` + "\n", `5", "x\"y","z"z` + "\r", `"open`} {
		f.Add(strings.Repeat(row, 30), false, false)
		f.Add(strings.Repeat(row, 30), true, true)
	}
	f.Fuzz(func(t *testing.T, text string, padded, escapes bool) { checkCutting(t, text, padded, escapes) })
}

func TestRandomRowsAreCutAsEncodingCSVDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	cells := []string{"", "1", "some text", "é", `""`, `"a,b"`, `"""a"`, "\"\n\"", "\"a\r\nb\"", `"` + strings.Repeat("long ", 30) + `"`}
	faults := []string{`"`, " ", "  ", `\`, `\"`, "\r"}
	compared := 0
	for i := range 400 {
		var text strings.Builder
		size := 60
		if i < 4 {
			size = 1500 // several indexes
		}
		for range size {
			text.WriteString(cells[random.IntN(len(cells))])
			text.WriteString([]string{",", ",", "\n", "\r\n"}[random.IntN(4)])
			if i%4 > 0 && random.IntN(10) == 0 {
				text.WriteString(faults[random.IntN(len(faults))])
			}
		}
		if checkCutting(t, text.String(), i%4 == 1, i%4 == 2) {
			compared++
		}
	}
	if compared < 100 {
		t.Errorf("only %d texts were compared with encoding/csv", compared)
	}
}

func TestVectorsAndWordsFindEachKindOfByte(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for i := range 500 {
		separator, text := byte(1+i%127), make([]byte, blockSize*random.IntN(4))
		want, nonASCII := make([]masks, len(text)/blockSize), false
		for at := range text {
			b := []byte{separator, '"', '\r', '\n', byte(random.IntN(128 << (i % 2)))}[min(4, random.IntN(8))]
			text[at], nonASCII = b, nonASCII || b >= 0x80
			m := &want[at/blockSize]
			m.separators |= bit(b == separator) << (at % blockSize)
			m.breaks |= bit(b == '\r' || b == '\n') << (at % blockSize)
			m.quotes |= bit(b == '"') << (at % blockSize)
		}
		for _, classifier := range []func([]masks, []byte, byte) bool{classify, classifyByWords} {
			got := make([]masks, len(want))
			if classifier(got, text, separator) != nonASCII || !slices.Equal(got, want) {
				t.Fatalf("%q cut at %q: got %x, want %x", text, separator, got, want)
			}
		}
	}
}

func TestInstructionsAndLoopsListTheSameEnds(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	mask := func() uint64 {
		return []uint64{0, ^uint64(0), random.Uint64(), random.Uint64() & random.Uint64() & random.Uint64()}[random.IntN(4)]
	}
	for position := range 500 {
		blocks := make([]masks, random.IntN(4))
		for i := range blocks {
			blocks[i] = masks{mask(), mask(), mask()}
		}
		starts, rows := appendEnds([]int32{0, 1}, []int32{1}, blocks, position)
		wantStarts, wantRows := appendEndsByBits([]int32{0, 1}, []int32{1}, blocks, position)
		if !slices.Equal(starts, wantStarts) || !slices.Equal(rows, wantRows) {
			t.Fatalf("%x:\n got %d and %d\nwant %d and %d", blocks, starts, rows, wantStarts, wantRows)
		}
	}
}

func TestRowsUpToTheLimitAreReadAcrossBuffers(t *testing.T) {
	for _, end := range []string{"\n", ""} {
		for excess := range 2 {
			long := strings.Repeat("x", MaxRowBytes+excess-len("3,"+end))
			text := "a,b\n" + strings.Repeat("1,"+long[:bufferSize/3]+"\n", 7) + "3," + long + end
			got, _, err := readRanges(text, len(text), MaxRowBytes, 0)
			if errors.Is(err, format.ErrTooLong) != (excess > 0) || excess == 0 && (len(got) != 8 || !strings.Contains(got[7], long)) {
				t.Errorf("%d over the limit, ending in %q: %d rows, %v", excess, end, len(got), err)
			}
		}
	}
}

func TestSkippingRowsDoesNotMoveABoundary(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	for i := range 2000 {
		var text string
		for range 60 {
			text += []string{`"`, `\`, "\r", "\n", "\n", "\n", ",", "xyz"}[min(7, random.IntN(8+i%20))]
		}
		m, limit := dialect{separator: ',', escape: '\\'}.machine(), 5+random.IntN(60)
		got, _ := m.boundary(bufio.NewReader(strings.NewReader(text)), 0, limit)
		// Nothing can be skipped if nothing is buffered.
		want, _ := m.boundary(bufio.NewReader(iotest.OneByteReader(strings.NewReader(text))), 0, limit)
		if got != want {
			t.Fatalf("%q with the limit %d: got %d, want %d", text, limit, got, want)
		}
	}
}
