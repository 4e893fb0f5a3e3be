package streaming

import (
	"errors"
	"strings"
	"testing"
)

func TestACombinersOutputIsSortedOrRefused(t *testing.T) {
	for _, c := range []struct {
		keys, want string
		valueSize  int
		err        error
	}{
		{"cabd", "abcd", 1, nil},
		{"bacd", "abcd", maxHeldBytes / 2, nil},
		{"bcad", "bc", maxHeldBytes / 2, errCombinerOrder},
	} {
		var got strings.Builder
		o := &inOrder{emit: func(key, _ []byte) error {
			got.Write(key)
			return nil
		}}
		var err error
		for i := 0; i < len(c.keys) && err == nil; i++ {
			err = o.add([]byte{c.keys[i]}, make([]byte, c.valueSize))
		}
		if err = errors.Join(err, o.flush()); got.String() != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %s, %v", c.keys, &got, err)
		}
	}
}
