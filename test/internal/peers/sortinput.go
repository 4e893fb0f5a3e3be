package peers

import (
	"bufio"
	"errors"
	"math/rand/v2"
	"os"
)

// WriteSortInput writes lines of 100 bytes, the same every time. Each starts with
// 10 random letters and digits, and the rest compresses no better than those.
func WriteSortInput(path string, lines int) error {
	const symbols = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	random := rand.NewChaCha8([32]byte{})
	var line [100]byte
	for range lines {
		_, _ = random.Read(line[:]) // It never fails.
		for i, b := range line {
			line[i] = symbols[int(b)%len(symbols)]
		}
		line[len(line)-1] = '\n'
		_, _ = w.Write(line[:]) // Flush has any error.
	}
	return errors.Join(w.Flush(), file.Close())
}
