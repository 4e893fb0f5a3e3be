package csvfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestADoubtfulHeaderMustBeStated(t *testing.T) {
	const titled = "Exported,2026-01-01\nid,2025\n1,a\n"
	for _, c := range []struct {
		text, want string
		stated     []string
	}{
		{titled, "set csv.header", nil}, {"1,2.5\n3,4\n", "set csv.header", nil}, {titled, "[id 2025] <nil>", []string{"id"}},
		{"id,name,\n1,a,note\n", "where the header has no name", nil},
	} {
		r, err := NewReader(strings.NewReader(c.text), Options{HeaderHas: c.stated, PropertyPrefix: "csv."})
		got := fmt.Sprint(err)
		if err == nil {
			batch, _ := r.Next()
			got = fmt.Sprint(r.Names(), batch.Faults[0])
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestAHeaderAloneNeedsNoLineBreak(t *testing.T) {
	r, err := NewReader(strings.NewReader("a,b"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) || fmt.Sprint(r.Names()) != "[a b]" {
		t.Errorf("got %q and %v", r.Names(), err)
	}
}
