// Package damagetest damages stored files for tests.
package damagetest

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
)

// Copies yields damaged copies of a file, each with its description. At every
// position the file is cut, zeroed to its end, and has a bit flipped; and then
// it has short stretches overwritten. The same file always gives the same copies.
func Copies(file []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		random := rand.New(rand.NewPCG(1, uint64(len(file))))
		for at := range file {
			flipped, zeroed, overwritten := bytes.Clone(file), bytes.Clone(file), bytes.Clone(file)
			flipped[at] ^= 1 << random.IntN(8)
			clear(zeroed[at:])
			for i := at; i < min(at+4, len(file)); i++ {
				overwritten[i] = byte(random.Uint32())
			}
			for how, damaged := range map[string][]byte{"cut": file[:at], "flipped": flipped, "zeroed": zeroed, "overwritten": overwritten} {
				if !bytes.Equal(damaged, file) && !yield(fmt.Sprintf("%s at byte %d", how, at), damaged) {
					return
				}
			}
		}
	}
}
