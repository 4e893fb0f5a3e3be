package parquetfile

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzByteArrayBounds(f *testing.F) {
	for _, seed := range []string{
		"", "b,a,c", "a,,z", "m,a\x00,a,a\x00\x00,z\x00,z,z\x00\x00", "12345678b,12345678c,12345678,12345678d",
		"0123456789abcdefm,0123456789abcdefn,0123456789abcdefa,0123456789abcdefz", "b,y,b,\xff\xff\xff\xff\xff\xff\xff\xff\xff,a",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, joined []byte) {
		all, page := bytes.Split(joined, []byte(",")), values{offsets: []uint32{0}}
		for _, value := range all {
			page.data = append(page.data, value...)
			page.offsets = append(page.offsets, uint32(len(page.data)))
		}
		least, most := byteArrayBounds(&page, len(all))
		if !bytes.Equal(least, slices.MinFunc(all, bytes.Compare)) || !bytes.Equal(most, slices.MaxFunc(all, bytes.Compare)) {
			t.Errorf("got %q and %q", least, most)
		}
	})
}
