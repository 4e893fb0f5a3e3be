package sorter

// guessRows is [keySet.guessRowsPortably], in assembly for a full batch.
func (s *keySet) guessRows() {
	if s.waiting == tableBatch {
		guessRowsOfFullBatch(s)
	} else {
		s.guessRowsPortably()
	}
}

//go:noescape
func guessRowsOfFullBatch(s *keySet)
