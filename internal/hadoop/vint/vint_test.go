package vint

import (
	"math"
	"testing"
)

func TestVInt(t *testing.T) {
	for v, want := range map[int64]string{
		0: "\x00", -112: "\x90", 127: "\x7f", 128: "\x8f\x80", 300: "\x8e\x01\x2c", -113: "\x87\x70",
		math.MinInt64: "\x80\x7f\xff\xff\xff\xff\xff\xff\xff",
	} {
		got := Append(nil, v)
		if back, n := Decode(got); string(got) != want || back != v || n != len(got) {
			t.Errorf("%d: encoded %x, decoded %d", v, got, back)
		}
	}
}
