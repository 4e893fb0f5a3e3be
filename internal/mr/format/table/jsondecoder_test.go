package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// jsonReader returns what decodes text after text with one decoder, which learns from each.
func jsonReader[T any](t testing.TB) func(text []byte) (T, error) {
	t.Helper()
	var value, zero T
	d, err := NewJSONDecoder(reflect.ValueOf(&value).Elem(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(text []byte) (T, error) {
		value = zero
		err := d.Decode(text)
		return value, err
	}
}

// assorted has names without case, so that they match as they do for the library.
type assorted struct {
	Int     int64             `json:"1,omitempty"`
	Small   *int8             `json:"2"`
	Count   uint32            `json:"3,omitempty"`
	Float   float64           `json:"4,omitempty"`
	Single  *float32          `json:"5"`
	Flag    *bool             `json:"6"`
	Text    string            `json:"7"`
	Maybe   *string           `json:"8"`
	List    []*int16          `json:"9"`
	Inner   *assorted         `json:"10"`
	Many    []*assorted       `json:"11"`
	Labels  map[string]string `json:"12"`
	Any     any               `json:"13"`
	Address *netip.Addr       `json:"14"`
}

var (
	// The library rounds long whole numbers, and takes none with a point or an exponent for an integer.
	// It also cannot read "NaN", nor match a name that has spaces or dashes.
	onlyOursRefuses = regexp.MustCompile(`does not fit float\d+, which|nested more than 200 deep`)
	onlyOursReads   = regexp.MustCompile(`(?s)unmarshal JSON number (\S*[.eE]\S*|-0) into Go u?int|JSON string into Go float`)
	looseName       = regexp.MustCompile(`"[^"]*([-_\s\\]|[^\x00-\x7f])[^"]*"\s*:`)
)

// agreesWithLibrary reads each line, and keeps the values to see that later lines do not change them.
func agreesWithLibrary[T any](t *testing.T, lines []byte) {
	t.Helper()
	read := jsonReader[T](t)
	var kept, wanted []T
	for line := range bytes.Lines(lines) {
		line = bytes.TrimSpace(line)
		buffer := bytes.Clone(line)
		got, err := read(buffer)
		clear(buffer)
		var want T
		refusal := jsonv2.Unmarshal(line, &want)
		switch isJSON := json.Valid(line); {
		case !isJSON && !bytes.Equal(withoutNonFinite(line), line):
		case (!isJSON || !utf8.Valid(line)) && err == nil:
			t.Fatalf("%q is not JSON, but gave %+v", line, got)
		case !jsontext.Value(line).IsValid() && reflect.TypeFor[T]().Kind() != reflect.Interface:
			// A repeated name or half a surrogate pair counts only where it is wanted.
		case looseName.Match(line) && reflect.TypeFor[T]().Kind() != reflect.Interface:
		case err == nil && refusal == nil:
			kept, wanted = append(kept, got), append(wanted, want)
		case err == nil && !onlyOursReads.MatchString(refusal.Error()):
			t.Fatalf("%q gave %+v, but the library says: %v", line, got, refusal)
		case refusal == nil && !onlyOursRefuses.MatchString(err.Error()):
			t.Fatalf("%q gave %v, but the library reads it", line, err)
		}
	}
	if !reflect.DeepEqual(kept, wanted) {
		got, _ := json.Marshal(kept)
		want, _ := json.Marshal(wanted)
		t.Fatalf("%q gave\n%s, not\n%s", lines, got, want)
	}
}

var assortedLines = []string{
	`{"1":-12,"2":127,"3":4294967295,"4":0.1,"5":-2.5,"6":true,"7":"plain","8":"a\n\u00e9\ud83d\ude00","14":"::1"}`,
	`{"1": 9223372036854775807, "4": 1.7976931348623157e308, "5": 0.30000001, "6": false, "8": null, "x": [{"y": "\""}]}`,
	`{"9":[1,null,-3],"10":{"10":{"7":"in"},"1":0},"11":[{},null,{"9":[]}],"12":{"a":"b","c":null},"13":{"d":[1,"e",{"f":[true]}]}}`,
}

func FuzzJSONDecoderAgreesWithTheLibrary(f *testing.F) {
	for _, line := range assortedLines {
		f.Add([]byte(line + "\n" + line))
	}
	f.Add([]byte(strings.Join(assortedLines, "\n")))
	f.Fuzz(func(t *testing.T, lines []byte) {
		agreesWithLibrary[*assorted](t, lines)
		agreesWithLibrary[any](t, lines)
	})
}

func TestALineThatDiffersFromTheOneBeforeAgreesWithTheLibrary(t *testing.T) {
	for _, line := range assortedLines {
		var lines []byte
		for i := range len(line) {
			lines = fmt.Appendf(lines, "%s\n%s\n%s%s\n", line, line[:i], line[:i], line[i+1:])
			for _, c := range ` 0.-e,"\}` {
				lines = fmt.Appendf(lines, "%s%c%s\n", line[:i], c, line[i:])
			}
		}
		agreesWithLibrary[*assorted](t, lines)
		agreesWithLibrary[any](t, lines)
	}
}

// unquoted cannot be given a short value.
type unquoted string

func (u *unquoted) UnmarshalJSON(text []byte) error {
	*u = unquoted(text[1 : len(text)-1])
	return nil
}

func TestWhatALineGivesDoesNotDependOnTheLinesBefore(t *testing.T) {
	type Origin struct{ Port int }
	type row struct {
		ID    int
		Sizes []int
		Code  unquoted
		*Origin
	}
	cases := [][2]string{
		{`{"id":1}`, `{"ID":1,"Sizes":null,"Code":""}`},
		{`{"id":  2 , "port":3}`, `{"ID":2,"Sizes":null,"Code":"","Port":3}`},
		{`{"_id":{},"id":1}`, `{"ID":1,"Sizes":null,"Code":""}`},
		{`{"id":1,"_id":{}}`, `{"ID":1,"Sizes":null,"Code":""}`},
		{`{"_id":1,"_id":2,"\u0049D":3}`, `{"ID":3,"Sizes":null,"Code":""}`},
		{`{"id":1,"sizes":[1],"Sizes":null}`, `{"ID":1,"Sizes":null,"Code":""}`},
		{`{"id":1,"_code":1,"code":"a"}`, `{"ID":1,"Sizes":null,"Code":"a"}`},
		{`{"id":1,"sizes":[],"code":"a","port":2,"id":1}`, `column "ID": the object has it twice`},
		{`{"sizes":["a"],"id":true}`, `column "ID": true does not fit int`},
		{`{"sizes":["a"]}`, `column "ID": it is missing`},
		{`{"id":true,"code":1,"x":tru}`, `invalid character '}' in literal true`},
		{`{"id":1,"code":1}}`, `"}" follows the value`},
		{`{"id":01}`, `invalid character '1' after object value`},
		{`{"id":`, `cut short`},
		{`,"id":1}`, `invalid character ','`},
		{`{"sizes":[]{"id":1}`, `invalid character '{'`},
		{"{\"id\":true,\"x\":[\"\xe9\"]}", "not UTF-8"},
		{"{\"id\":1,\"\xe9\":1}", "not UTF-8"},
	}
	for _, before := range cases {
		for _, c := range cases {
			read := jsonReader[row](t)
			_, _ = read([]byte(before[0]))
			value, err := read([]byte(c[0]))
			got, _ := json.Marshal(value)
			if err != nil {
				got = []byte(err.Error())
			}
			if !strings.Contains(string(got), c[1]) {
				t.Errorf("after %s, %s gave %s, not %s", before[0], c[0], got, c[1])
			}
		}
	}
}

func TestStructsCountTowardsTheLimitOfDepth(t *testing.T) {
	type node struct{ Next *node }
	read := jsonReader[node](t)
	for _, depth := range []int{maxJSONDepth + 1, maxJSONDepth} {
		_, err := read([]byte(strings.Repeat(`{"next":`, depth) + "null" + strings.Repeat("}", depth)))
		if errors.Is(err, errJSONDepth) != (depth > maxJSONDepth) || err != nil && depth == maxJSONDepth {
			t.Errorf("%d levels gave %v", depth, err)
		}
	}
}

func TestNamesPastThoseThatAreRememberedAreStillMatched(t *testing.T) {
	read := jsonReader[struct{ Late int }](t)
	for i := range 5000 {
		line := fmt.Appendf(nil, `{"%d":0,%*s"late":%d}`, i, i/10, "", i)
		if got, err := read(line); err != nil || got.Late != i {
			t.Fatalf("%s gave %v and %v", line, got, err)
		}
	}
}

func BenchmarkJSONDecoder(b *testing.B) {
	type two struct {
		Shop  string
		Cents int64
	}
	type six struct {
		ID, Customer, Cents int64
		Shop, Note          string
		Sold                time.Time
	}
	type nested struct {
		Shop  *string
		Buyer struct{ Name string }
		Items []struct {
			Tags  []string
			Price float64
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	lines := func(separator string, shuffled bool, note string) (all [][]byte) {
		for i := range 10_000 {
			members := []string{
				fmt.Sprintf(`"id":%s%d`, separator, 1e6+i),
				fmt.Sprintf(`"shop":%s"shop-%d"`, separator, random.IntN(20_000)),
				fmt.Sprintf(`"customer":%s%d`, separator, random.IntN(500_000)),
				fmt.Sprintf(`"cents":%s%d`, separator, random.IntN(100_000)),
				fmt.Sprintf(`"sold":%s"%s"`, separator, time.Unix(random.Int64N(2e9), 0).UTC().Format(time.DateTime)),
				fmt.Sprintf(`"note":%s%s`, separator, fmt.Sprintf(note, random.Uint64()>>random.IntN(32))),
			}
			if shuffled {
				random.Shuffle(len(members), reflect.Swapper(members))
			}
			all = append(all, []byte("{"+strings.Join(members, ","+separator)+"}"))
		}
		return all
	}
	plain := lines("", false, `"note %x"`)
	deep := lines("", false, `"%x","buyer":{"name":"Ann","age":30},"items":[{"tags":["a","b"],"price":1.25},{"tags":[],"price":10.5}]`)
	b.Run("two", benchmarkJSON[two](plain))
	b.Run("six", benchmarkJSON[six](plain))
	b.Run("spaces", benchmarkJSON[six](lines(" ", false, `"note %x"`)))
	b.Run("shuffled", benchmarkJSON[six](lines("", true, `"note %x"`)))
	b.Run("escapes", benchmarkJSON[six](lines("", false, `"caf\u00e9 \"%x\"\n"`)))
	b.Run("nested-unread", benchmarkJSON[two](deep))
	b.Run("nested", benchmarkJSON[nested](deep))
	b.Run("map", benchmarkJSON[map[string]any](plain))
}

func benchmarkJSON[T any](lines [][]byte) func(*testing.B) {
	return func(b *testing.B) {
		read := jsonReader[T](b)
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if _, err := read(lines[i%len(lines)]); err != nil {
				b.Fatal(err)
			}
		}
	}
}
