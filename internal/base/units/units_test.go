package units

import "testing"

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]Bytes{
		"0": 0, "17B": 17, "256M": 256 * MiB, "256m": 256 * MiB, "256MiB": 256 * MiB, "1.5G": 1536 * MiB, "2 GiB": 2 * GiB,
	} {
		if got, err := ParseBytes(text); err != nil || got != want {
			t.Errorf("ParseBytes(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "512", "1e3", "-1G", "lots", "1X", "99999999999999P"} {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("ParseBytes(%q) = %d; want an error", text, got)
		}
	}
}

func TestBytesSurviveAConfigFile(t *testing.T) {
	for _, size := range []Bytes{0, 1, 1023, GiB, GiB + 1, 1536 * MiB, 123456789} {
		text, _ := size.MarshalText()
		var got Bytes
		if err := got.UnmarshalText(text); err != nil || got != size {
			t.Errorf("%d written as %s reads as %d, %v", size, text, got, err)
		}
	}
}

func TestParseCPUs(t *testing.T) {
	for text, want := range map[string]CPUs{"2": 2000, "0.5": 500, "0.001": 1, "0": 0} {
		if got, err := ParseCPUs(text); err != nil || got != want || got.String() != text {
			t.Errorf("ParseCPUs(%q) = %v, %v; want %d thousandths", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "NaN", "Inf", "0.0001", "two"} {
		if got, err := ParseCPUs(text); err == nil {
			t.Errorf("ParseCPUs(%q) = %v; want an error", text, got)
		}
	}
}
