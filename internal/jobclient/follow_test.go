package jobclient

import (
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestFollowingShowsEachByteOnce(t *testing.T) {
	shown := map[logID]int64{}
	for _, step := range [][2]string{
		{"abc", "abc"},
		{"abc", ""},
		{"abcde", "de"},
		{"[heddle: the first 4 bytes of this log were not kept]\nefg", "fg"},
		{"[heddle: the first 9 bytes of this log were not kept]\njk", "[heddle: the first 9 bytes of this log were not kept]\njk"},
	} {
		got := ""
		for chunk := range unseen(func(yield func(*heddlev1.LogChunk, error) bool) {
			yield(&heddlev1.LogChunk{Data: []byte(step[0])}, nil)
		}, shown) {
			got += string(chunk.GetData())
		}
		if got != step[1] {
			t.Errorf("reading %q showed %q, not %q", step[0], got, step[1])
		}
	}
}
