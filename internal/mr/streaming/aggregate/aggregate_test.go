package aggregate

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// lines yields "key TAB value" strings as records.
type lines []string

func (l *lines) Err() error { return nil }

func (l *lines) Next() (key, value []byte, ok bool) {
	if len(*l) == 0 {
		return nil, nil, false
	}
	key, value, _ = bytes.Cut([]byte((*l)[0]), []byte("\t"))
	*l = (*l)[1:]
	return key, value, true
}

func run(step func(runs.Iterator, Emit) error, in lines) (out lines, err error) {
	err = step(&in, func(key, value []byte) error {
		out = append(out, string(key)+"\t"+string(value))
		return nil
	})
	return out, err
}

func TestFunctionsWithAndWithoutCombining(t *testing.T) {
	for name, c := range map[string]struct{ values, want string }{
		"LongValueSum":   {"1 -2 40", "39"},
		"longvaluemax":   {"-5 -2", "-2"},
		"LongValueMin":   {"5 2 9", "2"},
		"DoubleValueSum": {"0.5 1.5", "2.0"},
		"StringValueMax": {"b c a", "c"},
		"StringValueMin": {"b a c", "a"},
		"UniqValueCount": {"x y x", "2"},
		"ValueHistogram": {"x y\t2 y", "2\t1\t3\t3\t2.0\t1.0"},
	} {
		var in lines
		for _, id := range []string{"a:1", "b"} {
			for value := range strings.SplitSeq(c.values, " ") {
				in = append(in, name+":"+id+"\t"+value)
			}
		}
		combined, err := run(Combine, in)
		if err != nil {
			t.Fatal(err)
		}
		for _, in := range []lines{in, combined} {
			if got, err := run(Reduce, in); err != nil || !slices.Equal(got, lines{"a:1\t" + c.want, "b\t" + c.want}) {
				t.Errorf("%q: got %q, %v", in, got, err)
			}
		}
	}
}

func TestBadRecordsAreNamed(t *testing.T) {
	for _, key := range []string{"LongValueSum", "Median:a", "LongValueSum:a", "DoubleValueSum:a"} {
		if _, err := run(Reduce, lines{key + "\tx"}); err == nil || !strings.Contains(err.Error(), `"`+key+`"`) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestADoubleHasNoUnderscores(t *testing.T) {
	if got, err := run(Reduce, lines{"DoubleValueSum:k\t2024_01"}); err == nil || !strings.Contains(err.Error(), "not a number") {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzCombiningChangesNothing(f *testing.F) {
	for name := range newFunctions() {
		f.Add(name, "1\n-2\n1")
	}
	f.Fuzz(func(t *testing.T, name, values string) {
		var in lines
		for value := range strings.SplitSeq(values, "\n") {
			in = append(in, name+":id\t"+value)
		}
		want, refusal := run(Reduce, in)
		combined, err := run(Combine, in)
		if (err == nil) != (refusal == nil) {
			t.Fatalf("combining gives %v, and reducing %v", err, refusal)
		}
		if got, err := run(Reduce, combined); refusal == nil && (err != nil || !slices.Equal(got, want)) {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	})
}

func TestOverflowFails(t *testing.T) {
	const most = "9223372036854775807"
	for _, c := range [][3]string{
		{"LongValueSum", most, "1"}, {"LongValueSum", "-" + most, "-2"}, {"DoubleValueSum", "1e308", "1e308"}, {"DoubleValueSum", "0", "1e999"},
		{"ValueHistogram", "x\t" + most, "x"}, {"ValueHistogram", "x\t" + most, "y"},
	} {
		for _, step := range []func(runs.Iterator, Emit) error{Combine, Reduce} {
			if got, err := run(step, lines{c[0] + ":k\t" + c[1], c[0] + ":k\t" + c[2]}); err == nil || !strings.Contains(err.Error(), "overflows") {
				t.Errorf("%q: got %q, %v", c, got, err)
			}
		}
	}
	got, err := run(Reduce, lines{"LongValueSum:k\t" + most, "LongValueSum:k\t0"})
	if err != nil || !slices.Equal(got, lines{"k\t" + most}) {
		t.Errorf("the greatest sum: got %q, %v", got, err)
	}
}
