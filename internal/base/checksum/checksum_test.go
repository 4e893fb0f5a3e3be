package checksum

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"
)

type record struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

func TestNoChangeOfOneByteHidesTheChecksum(t *testing.T) {
	stored, err := MarshalJSON(record{7, "seven"})
	if err != nil {
		t.Fatal(err)
	}
	for at := range stored {
		for change := 1; change < 256; change++ {
			damaged := bytes.Clone(stored)
			damaged[at] ^= byte(change)
			if err := UnmarshalJSON(damaged, "id", new(record)); !errors.Is(err, ErrDamaged) {
				t.Fatalf("%q gives %v", damaged, err)
			}
		}
	}
}

func TestJSONIsReadWithAndWithoutChecksums(t *testing.T) {
	want := record{7, "seven"}
	stored, err := MarshalJSON(want)
	var byNew, byOld, fromOld record
	err = errors.Join(err, UnmarshalJSON(stored, "id", &byNew), json.Unmarshal(stored, &byOld),
		UnmarshalJSON([]byte(`{"id":7,"name":"seven"}`+"\n"), "id", &fromOld))
	if err != nil || byNew != want || byOld != want || fromOld != want {
		t.Errorf("got %v, %v and %v: %v", byNew, byOld, fromOld, err)
	}
}
