package format

import "bytes"

// NextBlock returns many records at once, each followed by LF, and how many
// there are; none means the end, or a failure that Err reports. Lines that
// already end in LF are handed over as they lie in the buffer.
func (t *Text) NextBlock() (block []byte, records int) {
	t.block = t.block[:0]
	for len(t.block) < bufferSize {
		// The first record comes through Next, which refills the buffer.
		if !t.Next() {
			break
		}
		if start := int(t.offset - t.base); records == 0 && t.inPlace(start) {
			t.pos += len(t.plainLines())
			block = t.buf[start:t.pos]
			return block, bytes.Count(block, []byte{'\n'})
		}
		t.block = append(append(t.block, t.record...), '\n')
		records++
	}
	return t.block, records
}

// inPlace reports whether the current record lies at buf[start:], followed by
// LF alone.
func (t *Text) inPlace(start int) bool {
	return len(t.opts.Delimiter) == 0 && t.pos-start == len(t.record)+1 && t.buf[t.pos-1] == '\n'
}

// plainLines returns the buffered whole lines ahead that are ours, hold no CR
// and cannot be too long.
func (t *Text) plainLines() []byte {
	lines := t.buf[t.pos:t.nextCR(t.pos)]
	lines = lines[:min(len(lines), t.opts.MaxLength-1)]
	if ours := t.end - t.Position(); ours < int64(len(lines)) {
		lines = lines[:max(0, ours)]
	}
	return lines[:bytes.LastIndexByte(lines, '\n')+1]
}
