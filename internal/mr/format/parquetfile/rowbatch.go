package parquetfile

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/mr/format/table"
)

const (
	// A batch is flushed at so many rows, or so many bytes for each field.
	batchRows, batchFieldBytes = 128, 1 << 10
	// maxBatchedText keeps a batch small, and saves long texts a copy.
	maxBatchedText = 2 << 10
	// A text of up to shortText bytes is copied with what follows it, which takes no branch on its length.
	shortText = 32
)

// A rowBatch holds the plain fields of the latest rows, row after row, and hands them to their
// columns several at a time. A task may go round hundreds of files, and a write to each column
// for each row would then miss the cache every time.
type rowBatch struct {
	fields []batchedField
	// data has 8 bytes for each value: a number, or the length of the text that follows.
	data []byte
	// cursors has the place in data of each row, and during a flush that of its next value.
	cursors []uint32
}

type batchedField struct {
	table.Direct
	typ    *table.Type
	column *columnWriter
}

// add takes the current row, and returns about how many bytes its entries take. It
// refuses a row with a value that is long, or that needs its shredder's judgement.
func (b *rowBatch) add() (size int, ok bool) {
	data, start := b.data, len(b.data)
	for i := range b.fields {
		var n int64
		switch f := &b.fields[i]; {
		case f.Text != nil:
			text := *f.Text
			if len(text) > maxBatchedText || !isASCII(text) && !utf8.ValidString(text) {
				return 0, false
			}
			data = append(binary.LittleEndian.AppendUint64(data, uint64(len(text))), text...)
			continue
		case f.Wide != nil:
			n = *f.Wide
			ok = f.Least <= n && n <= f.Most
		case f.Narrow != nil:
			n = int64(*f.Narrow)
			ok = f.Least <= n && n <= f.Most
		default:
			n, ok = f.typ.FromTime(*f.Time)
		}
		if !ok {
			return 0, false
		}
		data = binary.LittleEndian.AppendUint64(data, uint64(n))
	}
	b.data, b.cursors = data, append(b.cursors, uint32(start))
	if len(b.cursors) == batchRows || len(data) > batchFieldBytes*len(b.fields) {
		b.flush()
	}
	return len(data) - start, true
}

func isASCII(text string) bool {
	var set uint64
	if len(text) < 8 {
		for i := range len(text) {
			set |= uint64(text[i])
		}
		return set < utf8.RuneSelf
	}
	for i := 0; i+8 < len(text); i += 8 {
		set |= binary.LittleEndian.Uint64([]byte(text[i : i+8]))
	}
	set |= binary.LittleEndian.Uint64([]byte(text[len(text)-8:]))
	return set&0x8080808080808080 == 0
}

func (b *rowBatch) flush() {
	if len(b.cursors) == 0 {
		return
	}
	b.data = slices.Grow(b.data, shortText)
	for i := range b.fields {
		p := &b.fields[i].column.page
		p.count += len(b.cursors)
		p.present += len(b.cursors)
		if b.fields[i].Text != nil {
			p.values.addTexts(b.data, b.cursors)
		} else {
			p.values.addNumbers(b.data, b.cursors)
		}
	}
	b.data, b.cursors = b.data[:0], b.cursors[:0]
}

// addNumbers takes the value at each of a batch's cursors, and moves the cursor past it.
func (v *values) addNumbers(batch []byte, cursors []uint32) {
	end, width := len(v.data), v.width
	data := slices.Grow(v.data, width*len(cursors)+8)
	for i, at := range cursors {
		// If the width is 4, the next value overwrites the high half.
		*(*[8]byte)(data[end : end+8]) = [8]byte(batch[at : at+8])
		end += width
		cursors[i] = at + 8
	}
	v.data = data[:end]
}

// addTexts is addNumbers for texts. The batch has spare capacity for a short one.
func (v *values) addTexts(batch []byte, cursors []uint32) {
	data, offsets := v.data, v.offsets
	for i, at := range cursors {
		length, end := int(binary.LittleEndian.Uint32(batch[at:])), len(data)
		text := batch[at+8:][:length]
		if length <= shortText && end+shortText <= cap(data) {
			short := [shortText]byte(text[:shortText])
			*(*[shortText]byte)(data[end : end+shortText]) = short
			data = data[:end+length]
		} else {
			data = append(data, text...)
		}
		offsets = append(offsets, uint32(len(data)))
		cursors[i] = at + 8 + uint32(length)
	}
	v.data, v.offsets = data, offsets
}

func (b *rowBatch) memory() int { return cap(b.data) + 4*cap(b.cursors) }
