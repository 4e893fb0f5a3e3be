package jsonscan

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// agrees compares the end of the first value, or that there is none.
func agrees(t *testing.T, text []byte) {
	t.Helper()
	library := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	want := Invalid
	value, err := library.ReadValue()
	if err == nil && utf8.Valid(value) {
		want = int(library.InputOffset())
	}
	start := space(text, 0)
	if got := Value(text, start, 0); got != want {
		t.Fatalf("%.200q ends at %d, but for the library at %d (%v)", text, got, want, err)
	}
	if want != Invalid && text[start] == '"' {
		if _, escaped := String(text, start); escaped != bytes.Contains(value, []byte(`\`)) {
			t.Fatalf("%.200q has escapes: %t", text, escaped)
		}
	}
}

var samples = []string{
	`{"a":[1,-0.25e+10,true,false,null,{}],"b" : { "c" : [ ] } , "":"x"}`, "\t[\r\n1234567890123456.1234567890E5 ]",
	`"a long string of more than three words"`, `"é\"\\\/\b\f\n\r\t\u00e9\uD83D"`, `-0`, `01`, `1.`, `1e`, `nul`, `[1,]`, `{"a":1,}`,
}

func FuzzValueAgreesWithTheLibrary(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		// The library lacks these numbers.
		if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
			agrees(t, text)
		}
	})
}

func TestNaNAndInfinityAreNumbers(t *testing.T) {
	for text, want := range map[string]int{
		"NaN": 3, "Infinity,": 8, "-Infinity": 9, `[NaN,{"a":-Infinity}]`: 21,
		"-NaN": Invalid, "nan": Invalid, "Infini": Invalid, "+Infinity": Invalid, "[NaN1]": Invalid, "1.NaN": Invalid,
	} {
		if got := Value([]byte(text), 0, 0); got != want {
			t.Errorf("%s ends at %d, not %d", text, got, want)
		}
	}
}

func TestEveryByteAtEveryOffsetAgreesWithTheLibrary(t *testing.T) {
	for _, sample := range samples {
		for i := range len(sample) {
			// What is cut off stays in the capacity, where it must not count.
			agrees(t, []byte(sample)[:i])
			for c := range 256 {
				changed := []byte(sample)
				changed[i] = byte(c)
				agrees(t, changed)
			}
		}
	}
}

func TestTheLimitOfDepthIsTheLibrarys(t *testing.T) {
	for _, depth := range []int{maxDepth, maxDepth + 1} {
		agrees(t, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)))
		agrees(t, []byte(strings.Repeat(`{"":`, depth)+"0"+strings.Repeat("}", depth)))
	}
}
