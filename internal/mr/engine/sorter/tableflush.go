package sorter

// flushFull empties a table that has run out of room, and gives up on it if it
// saved less than a fifth of the records.
func (t *Table[V]) flushFull() {
	pays := int64(t.count) <= t.added-t.added/5
	t.flush()
	if !pays || t.sorter.err != nil {
		t.bypass()
		t.sorter.buffer.extend(t.sorter.cfg.Memory)
		return
	}
	t.reset()
}

// flush hands the folded records to the sorter, which keeps any failure. The
// rows are of no use afterwards.
func (t *Table[V]) flush() {
	stats := &t.sorter.stats
	for n := 1; n <= t.count; n++ {
		key := t.rows[n].key.bytes(t.longKeys)
		if t.emit(key, t.rows[n].value) != nil {
			break
		}
		stats.Bytes -= int64(len(key))
	}
	stats.Records += t.added - int64(t.count)
	stats.Bytes += t.keyBytes
	stats.CombineIn += t.added
	stats.CombineOut += int64(t.count)
	t.added, t.keyBytes = 0, 0
}

func (t *Table[V]) emit(key []byte, value V) error {
	t.encoded = t.folding.Append(t.encoded[:0], value)
	return t.sorter.Add(t.folding.Partition(key), key, t.encoded)
}
