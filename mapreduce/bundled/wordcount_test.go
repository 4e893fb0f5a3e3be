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
		text := make([]byte, random.IntN(3*pieceSize>>random.IntN(8)))
		wordLength := 1 + random.IntN(1<<random.IntN(14))
		for i := range text {
			text[i] = byte(random.Uint32())
			if random.IntN(wordLength) == 0 {
				text[i] = spaces[random.IntN(len(spaces))]
			} else if wordLength > 64 {
				text[i] |= 0x80 // so that words outlast a block or a piece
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
