package parquetfile

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestRowsKeepTheirOrderWhetherOrNotABatchTakesThem(t *testing.T) {
	type row struct {
		Text   string
		Narrow int32
		Maybe  *int64
		Wide   uint64
		Other  string
	}
	random := rand.New(rand.NewPCG(1, 1))
	text := func() string {
		return strings.Repeat([]string{"a", "b", "é"}[random.IntN(3)], random.IntN(1<<random.IntN(7)))
	}
	want := make([]row, 5000)
	for i := range want {
		want[i] = row{text(), int32(random.Uint32()), nil, uint64(i), text()}
		switch random.IntN(300) {
		case 0:
			want[i].Wide |= 1 << 63
		case 1:
			want[i].Other = strings.Repeat("x", maxBatchedText+random.IntN(2))
		case 2:
			want[i].Maybe = new(int64(i))
		}
	}
	var file bytes.Buffer
	if err := writing(t, &file, want...).Close(); err != nil {
		t.Fatal(err)
	}
	if got, err := parquet.Read[row](bytes.NewReader(file.Bytes()), int64(file.Len())); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%d rows came back, not as they were written: %v", len(got), err)
	}
}

func TestAByteBeyondASCIIIsFoundAnywhere(t *testing.T) {
	for length := range 26 {
		plain := strings.Repeat("\x7f", length)
		if !isASCII(plain) {
			t.Errorf("%q was refused", plain)
		}
		for at := range length {
			if text := plain[:at] + "\x80" + plain[at+1:]; isASCII(text) {
				t.Errorf("%q passed", text)
			}
		}
	}
}
