package bundled

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestEmitWordsAgreesWithALoopOverBytes(t *testing.T) {
	const spaces = " \t\n\v\f\r"
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		text := make([]byte, random.IntN(5*stride))
		wordLength := 1 + random.IntN(1<<random.IntN(9))
		for i := range text {
			text[i] = byte(random.Uint32())
			if random.IntN(wordLength) == 0 {
				text[i] = spaces[random.IntN(len(spaces))]
			} else if wordLength > stride {
				text[i] |= 0x80 // so that words outlast a stride
			}
		}
		text = append(text, '\n')
		want := bytes.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(spaces, r) })
		var got [][]byte
		if err := emitWords(nil, text, func(word []byte, _ int64) { got = append(got, word) }); err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("in %q: got %q, want %q", text, got, want)
		}
	}
}
