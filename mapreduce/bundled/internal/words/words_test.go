package words

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func FuzzEdgesAgreeWithALoopOverBytes(f *testing.F) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 20 {
		f.Add(slices.Clone(everyByte), i%2 == 0)
		random.Shuffle(len(everyByte), func(a, b int) { everyByte[a], everyByte[b] = everyByte[b], everyByte[a] })
	}
	f.Add([]byte(strings.Repeat("a ", BlockSize)), false)
	f.Add([]byte(strings.Repeat(" a", BlockSize)), true)
	f.Add([]byte{}, true)
	f.Fuzz(func(t *testing.T, text []byte, inWord bool) {
		const position = 1000
		text = text[:len(text)&^(BlockSize-1)]
		var before []uint32
		if inWord {
			before = []uint32{7}
		}
		want := slices.Clone(before)
		for i, b := range text {
			if space := strings.IndexByte(" \t\n\v\f\r", b) >= 0; space == inWord {
				want, inWord = append(want, uint32(position+i)), !inWord
			}
		}
		if got := AppendEdges(slices.Clone(before), text, position); !slices.Equal(got, want) {
			t.Errorf("in %q: got %v, want %v", text, got, want)
		}
		if got := appendBlocksPortably(before, text, position); !slices.Equal(got, want) {
			t.Errorf("portably, in %q: got %v, want %v", text, got, want)
		}
	})
}
