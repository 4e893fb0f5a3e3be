package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

func toJSON[T any](value T) (string, error) {
	var out strings.Builder
	w, err := NewJSONWriter(&out, reflect.ValueOf(&value).Elem())
	if err == nil {
		err = w.Write()
	}
	return strings.TrimSpace(out.String()), err
}

func writesJSON[T any](t *testing.T, value T, want string) {
	t.Helper()
	before := fmt.Sprint(value)
	if got, err := toJSON(value); got != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
	if after := fmt.Sprint(value); after != before {
		t.Errorf("writing changed %s to %s", before, after)
	}
}

// inMonrovia is the start of 1971 in UTC.
var inMonrovia = time.Date(1970, 12, 31, 23, 15, 30, 0, time.FixedZone("MMT", -(44*60+30)))

type (
	wrappedTime struct{ time.Time }
	calendarDay struct{ at time.Time }
	timeChain   struct {
		At   time.Time
		Next *timeChain `json:",omitempty"`
	}
)

func (d calendarDay) MarshalText() ([]byte, error) { return d.at.AppendFormat(nil, time.DateOnly), nil }

func TestJSONKeepsTheInstantOfATimeAtAnyDepth(t *testing.T) {
	const utc = `"1971-01-01T00:00:00Z"`
	at := inMonrovia
	writesJSON(t, &at, utc)
	writesJSON(t, []time.Time{at.In(time.FixedZone("", 3600)), at.In(time.FixedZone("", 20))}, `["1971-01-01T01:00:00+01:00",`+utc+"]")
	writesJSON(t, map[time.Time][1]any{at: {map[string]any{"a": at}}}, "{"+utc+`:[{"a":`+utc+"}]}")
	writesJSON(t, struct{ *timeChain }{&timeChain{at, &timeChain{At: at}}}, `{"At":`+utc+`,"Next":{"At":`+utc+"}}")
	writesJSON(t, []any{wrappedTime{at}, calendarDay{at}, at.Format(time.RFC3339)}, "["+utc+`,"1970-12-31","1970-12-31T23:15:30-00:44"]`)
	if at.Location() == time.UTC {
		t.Errorf("writing changed the time to %v", at)
	}
	endsWith(t, fromStreaming(t, "array<timestamp>", `["1970-12-31 23:15:30-00:44:30"]`), `{"v":[`+utc+"]}")
}

func TestTimesThatParquetStoresAsTextKeepTheirInstants(t *testing.T) {
	row := struct {
		A []time.Time `parquet:",json"`
		B wrappedTime `parquet:",string"`
	}{[]time.Time{inMonrovia}, wrappedTime{inMonrovia}}
	stored, err := TypeOf(reflect.TypeOf(row), "parquet")
	if err != nil {
		t.Fatal(err)
	}
	got, err := encoderOf(SourceOf(reflect.ValueOf(&row).Elem(), stored, "parquet"), "")(nil)
	if want := `{"A":"[\"1971-01-01T00:00:00Z\"]","B":"1971-01-01T00:00:00Z"}`; string(got) != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

func TestJSONHasNaNAndInfinityAsItsReaderTakesThem(t *testing.T) {
	type ratio float32
	type row struct {
		A, B float64
		C    []ratio
		D    map[string]float64
		E    float64 `json:",omitempty,string"`
		At   time.Time
	}
	value := row{math.NaN(), 1, []ratio{2, ratio(math.Inf(1))}, map[string]float64{"1": math.Inf(-1)}, math.NaN(), inMonrovia}
	const want = `{"A":"NaN","B":1,"C":[2,"Infinity"],"D":{"1":"-Infinity"},"E":"NaN","At":"1971-01-01T00:00:00Z"}`
	writesJSON(t, value, want)
	value.At = value.At.UTC()
	endsWith(t, fromJSON[row](t, want), fmt.Sprint(value))
	writesJSON[any](t, new(math.Inf(1)), `"Infinity"`)
}

func TestARawMessageHoldsOnlyJSON(t *testing.T) {
	type row struct{ Extra json.RawMessage }
	endsWith(t, fromJSON[row](t, `{"Extra":["N"]}`), fmt.Sprint(row{json.RawMessage(`["N"]`)}))
	if got := fromJSON[row](t, `{"Extra":{"a":NaN}}`); !strings.Contains(got, "invalid character 'N'") {
		t.Errorf("got %s", got)
	}
}

func TestWhatJSONCannotHoldIsNotTriedAgain(t *testing.T) {
	loop := map[string]any{"a": math.NaN()}
	loop["b"], loop["c"] = loop, loop
	for cause, value := range map[string]any{
		"contains itself": loop, "unsupported type": func() {}, "not UTF-8": "\xff", "year outside": time.Unix(1e12, 0),
		"the same instant": map[time.Time]int{inMonrovia: 1, inMonrovia.UTC(): 2},
	} {
		if got, err := toJSON(value); got != "" || !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %q and %v, want an error with %q", got, err, cause)
		}
	}
}

func BenchmarkJSONWriter(b *testing.B) {
	type sale struct {
		ID, Customer, Cents int64
		Shop, Note          string
		Sold                time.Time
	}
	for name, value := range map[string]any{
		"struct": &sale{1e6, 4321, 995, "shop-12", "note 3fa9c1", time.Unix(1e9, 0).UTC()},
		"map":    &map[string]any{"id": 1e6, "customer": 4321.0, "cents": 995.0, "shop": "shop-12", "note": "note 3fa9c1"},
	} {
		w, _ := NewJSONWriter(io.Discard, reflect.ValueOf(value).Elem())
		library := json.NewEncoder(io.Discard)
		for by, write := range map[string]func() error{"ours": w.Write, "library": func() error { return library.Encode(value) }} {
			b.Run(name+"/"+by, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := write(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
