package keyfield

import (
	"bytes"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func parse(t *testing.T, options string) *Fields {
	t.Helper()
	f, err := Parse(options, ",")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func compare(f *Fields, a, b string) int {
	return bytes.Compare(f.AppendSortKey(nil, []byte(a)), f.AppendSortKey(nil, []byte(b)))
}

func TestPartitionsOfSeven(t *testing.T) {
	for key, want := range map[string][2]int{
		"": {1, 0}, "a": {2, 6}, "hello": {5, 0}, "hadoop streaming": {3, 0}, "é": {0, 5}, "日本語": {0, 6},
	} {
		if got := [2]int{HashPartition([]byte(key), 7), parse(t, "-k1,1").Partition([]byte(key+",x"), 7)}; got != want {
			t.Errorf("%q: got %v, want %v", key, got, want)
		}
	}
}

func TestOrders(t *testing.T) {
	for options, ascending := range map[string]string{
		"-n":           "-10 -9.5 -9 -.1 0 abc xyz .05 0.5 007 7 7.01 12 " + strings.Repeat("9", 254) + " " + strings.Repeat("1", 300),
		"-rn":          "10 9 -1",
		"-r":           "b ab a\x01 a\x00 a",
		"-k2,2nr -k 1": "b,10 a,9 b,9 z",
		"-k2,2 -r":     "a,c a,b,z a,a a",
		"-k1.2,1.3":    "z zaa yab xb",
		"-k2,2n":       "a,1 b,1 a,2",
	} {
		f, keys := parse(t, options), strings.Split(ascending, " ")
		for i := 1; i < len(keys); i++ {
			if compare(f, keys[i-1], keys[i]) >= 0 {
				t.Errorf("%s: %q does not precede %q", options, keys[i-1], keys[i])
			}
		}
	}
}

func TestNumericOrderIsArithmetic(t *testing.T) {
	rng, f := rand.New(rand.NewPCG(1, 1)), parse(t, "-n")
	draw := func() (string, *big.Rat) {
		text := fmt.Sprintf("%.*f", rng.IntN(3), rng.NormFloat64()*float64(int(1)<<rng.IntN(8)))
		value, _ := new(big.Rat).SetString(text)
		return text, value
	}
	for range 5000 {
		a, x := draw()
		b, y := draw()
		if want := x.Cmp(y); want != 0 && compare(f, a, b) != want {
			t.Fatalf("%s against %s: want %d", a, b, want)
		}
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for _, word := range []string{"-k1,1g", "-kx", "-k1.0", "-k1,2,3"} {
		if _, err := Parse("-n "+word, "\t"); err == nil || !strings.Contains(err.Error(), `"`+word+`"`) {
			t.Errorf("%s: got %v", word, err)
		}
	}
}

func TestUnknownWordsAreIgnored(t *testing.T) {
	f := parse(t, "-n1,1 -u n -k")
	if got := strings.Join(f.Ignored, " "); got != "-n1,1 -u n -k" || compare(f, "10", "9") >= 0 {
		t.Errorf("ignored %q, and 10 against 9 is %d", got, compare(f, "10", "9"))
	}
}

func FuzzFields(f *testing.F) {
	f.Add("-k2.2,3.1nr -k1", "::", "a::-1.50::\xff")
	f.Fuzz(func(t *testing.T, options, separator, key string) {
		fields, err := Parse(options, separator)
		if err != nil {
			return
		}
		if got := Original(fields.AppendSortKey(nil, []byte(key))); string(got) != key {
			t.Errorf("%q came back as %q", key, got)
		}
		if p := fields.Partition([]byte(key), 7); p < 0 || p >= 7 {
			t.Errorf("partition %d of 7", p)
		}
	})
}
