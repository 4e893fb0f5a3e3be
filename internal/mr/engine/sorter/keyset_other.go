//go:build !amd64

package sorter

func (s *keySet) guessRows() { s.guessRowsPortably() }
