package ordered

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type inner struct {
	text   string `heddle:"desc"`
	number int16
}

type tuple struct {
	small  int8
	text   string
	inner  inner `heddle:"desc"`
	signed int64
	words  []string `heddle:"desc"`
	count  uint64
	pair   [2]float32
	data   []byte
	when   time.Time
	flag   bool
	either either `heddle:"desc"`
}

type either struct {
	second Choice
	inner  inner
	number uint8
}

func compareEithers(a, b either) int {
	return cmp.Or(cmp.Compare(fmt.Sprint(a.second), fmt.Sprint(b.second)),
		cmp.Compare(b.inner.text, a.inner.text), cmp.Compare(a.inner.number, b.inner.number), cmp.Compare(a.number, b.number))
}

func compareTuples(a, b tuple) int {
	return cmp.Or(cmp.Compare(a.small, b.small), cmp.Compare(a.text, b.text),
		cmp.Compare(a.inner.text, b.inner.text), cmp.Compare(b.inner.number, a.inner.number),
		cmp.Compare(a.signed, b.signed), slices.Compare(b.words, a.words), cmp.Compare(a.count, b.count),
		slices.Compare(a.pair[:], b.pair[:]), bytes.Compare(a.data, b.data), a.when.Compare(b.when),
		cmp.Compare(fmt.Sprint(a.flag), fmt.Sprint(b.flag)), compareEithers(b.either, a.either))
}

// mutate changes one field, so that two tuples often share all that precedes it.
func mutate(v tuple, r *rand.Rand) tuple {
	text := func() (s string) {
		for range r.IntN(4) {
			s += []string{"\x00", "\x01", "a", "\xfe", "\xff"}[r.IntN(5)]
		}
		return s
	}
	number := int64(r.Uint64()) >> r.IntN(64)
	floats := []float64{0, math.Copysign(0, -1), -1.5, 2, math.Inf(1), math.Inf(-1), math.NaN()}
	[]func(){
		func() { v.small = int8(number) },
		func() { v.text = text() },
		func() { v.inner.text = text() },
		func() { v.inner.number = int16(number) },
		func() { v.signed = number },
		func() { v.words = []string{text(), text()}[:r.IntN(3)] },
		func() { v.count = r.Uint64() >> r.IntN(64) },
		func() { v.pair[r.IntN(2)] = float32(floats[r.IntN(len(floats))]) },
		func() { v.data = []byte(text()) },
		func() { v.when = time.Unix(number%3, r.Int64N(3)).In(time.FixedZone("", 3600*r.IntN(2))) },
		func() { v.flag = !v.flag },
		func() { v.either = either{inner: inner{text(), int16(number)}} },
		func() { v.either = either{second: true, number: uint8(number)} },
	}[r.IntN(13)]()
	return v
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestKeysSortAsTheirFieldsDo(t *testing.T) {
	codec, random := must(ForKeys[tuple]()), rand.New(rand.NewPCG(1, 1))
	decoders := []func([]byte) (tuple, error){codec.Decode, codec.Private().Decode}
	var a tuple
	for i := range 10_000 {
		decode := decoders[i%2]
		b := mutate(a, random)
		encoded := codec.Append(nil, b)
		if got, want := bytes.Compare(codec.Append(nil, a), encoded), compareTuples(a, b); got != want {
			t.Fatalf("%#v against %#v: got %d, want %d", a, b, got, want)
		}
		if i%3 == 0 {
			encoded = slices.Clip(encoded)
		}
		if decoded, err := decode(encoded); err != nil || compareTuples(decoded, b) != 0 {
			t.Fatalf("%#v came back as %#v, %v", b, decoded, err)
		}
		if _, err := decode(encoded[:random.IntN(len(encoded))]); err == nil {
			t.Fatalf("part of %#v was decoded", b)
		}
		a = b
	}
}

type tree struct {
	Children []*tree
	Labels   map[string][]int32
	Data     []byte
	When     time.Time
	Nothing  []struct{}
	Cache    func() `heddle:"-"`
}

func TestValuesComeBackExactly(t *testing.T) {
	codec := must(ForValues[tree]())
	want := tree{
		Children: []*tree{nil, {}, {Children: []*tree{}, Labels: map[string][]int32{}, Data: []byte{}}},
		Labels:   map[string][]int32{"b": {math.MinInt32, -121, -120, 119, 120}, "a": nil, "": {}},
		Data:     []byte("a\x00"), When: time.Unix(-5, 7).In(time.FixedZone("", -3600)), Nothing: make([]struct{}, 2),
	}
	encoded := codec.Append(nil, want)
	if !bytes.Equal(encoded, codec.Append(nil, want)) {
		t.Error("one value has two encodings")
	}
	got := must(codec.Decode(encoded))
	clear(encoded)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func refusal[T any]() string {
	_, err := ForKeys[T]()
	return fmt.Sprint(err)
}

func TestRefusalsNameTheField(t *testing.T) {
	type misspelt struct {
		A int `heddle:"down"`
	}
	for got, want := range map[string]string{
		refusal[struct{ A []struct{ B any } }](): "field A: field B: interface {} has no",
		refusal[misspelt]():                      `heddle:"down"`,
		refusal[netip.Addr]():                    "another process",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestNumbersCostNoAllocation(t *testing.T) {
	codec, buffer := must(ForKeys[struct{ a, b int }]()), make([]byte, 0, 32)
	if n := testing.AllocsPerRun(10, func() { must(codec.Decode(codec.Append(buffer, struct{ a, b int }{1, 1000}))) }); n != 0 {
		t.Errorf("a round trip allocates %v times", n)
	}
}

func TestAChoiceEncodesOneValue(t *testing.T) {
	codec := must(ForValues[either]())
	if got := codec.Append(nil, either{second: true, number: 7}); !bytes.Equal(got, []byte{1, 0x87}) {
		t.Errorf("got %x", got)
	}
}

func TestShortStringsShareAllocations(t *testing.T) {
	codec := must(ForValues[struct{ a, b string }]())
	encoded, decode := codec.Append(nil, struct{ a, b string }{"first", "second"}), codec.Private().Decode
	if n := testing.AllocsPerRun(100, func() { must(decode(encoded)) }); n != 0 {
		t.Errorf("decoding allocates %v times", n)
	}
}

func TestIntegersSortAndComeBackAroundEveryPowerOfTwo(t *testing.T) {
	var numbers []int64
	for shift := range 64 {
		n := int64(1) << shift
		numbers = append(numbers, n-1, n, n+1, -n-1, -n, -n+1)
	}
	slices.Sort(numbers)
	codec := must(ForKeys[int64]())
	var last []byte
	for _, n := range slices.Compact(numbers) {
		encoded := codec.Append(nil, n)
		if got := must(codec.Decode(encoded)); got != n || bytes.Compare(last, encoded) >= 0 {
			t.Errorf("%d is %x, after %x, and comes back as %d", n, encoded, last, got)
		}
		last = encoded
	}
}

func TestUnsortedValuesComeBackOneAfterAnother(t *testing.T) {
	codec, random := must(ForUnsorted[tuple]()), rand.New(rand.NewPCG(2, 2))
	decoders := []Codec[tuple]{codec, codec.Private()}
	want := tuple{text: strings.Repeat("long", 50)}
	for i := range 3000 {
		want = mutate(want, random)
		encoded, decoder := codec.Append(nil, want), &decoders[i%2]
		if _, err := decoder.Decode(encoded[:random.IntN(len(encoded))]); err == nil {
			t.Fatalf("part of %#v was decoded", want)
		}
		followed := slices.Clip(append(encoded, make([]byte, random.IntN(12))...))
		var got tuple
		size, err := decoder.DecodeInto(&got, followed)
		clear(followed)
		if err != nil || size != len(encoded) || compareTuples(got, want) != 0 {
			t.Fatalf("%#v of %d bytes came back as %#v of %d, %v", want, len(encoded), got, size, err)
		}
	}
}
