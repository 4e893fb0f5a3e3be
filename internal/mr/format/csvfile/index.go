package csvfile

import (
	"bytes"
	"unicode/utf8"
)

// An index has the positions of the cells and rows in some text that starts with a row.
//
// The machine defines where they are. Most text can be indexed a block at a time
// instead, with a bit for each byte. Here the lowest bit is on the left:
//
//	text                  7,"a,""b""",x¶
//	separators or breaks  .1..1......1.1
//	quotes                ..1..11.111...
//	inside                ..111.11.1....  after an odd number of quotes
//	ends                  .1.........1.1  separators or breaks that are not inside
//
// This holds if each quote that opens follows an end or a quote, and each that closes
// comes before one. Any other block, such as one with 5" in it, is left to the machine.
type index struct {
	dialect
	machine *machine

	// size is the length of the text so far, and state the machine's after it.
	size  int
	state state
	// starts has the position of each cell. The byte before the next one ends it.
	starts []int32
	// rows has, for each whole row, the number of cells up to its end.
	rows []int32
	// misquotes has the positions at which text follows a closing quote, or a quoted cell ends without one.
	misquotes []int32
	// Unless hasEscapes is set, a quoted cell is just the text between its first and last bytes.
	hasEscapes bool
	// These are set if the text may have quotes, and bytes that are not ASCII.
	hasQuotes, nonASCII bool

	blocks [indexSize / blockSize]masks
}

func (x *index) reset() {
	x.size, x.state, x.hasEscapes, x.hasQuotes, x.nonASCII = 0, cellStart, false, false, false
	x.starts, x.rows, x.misquotes = append(x.starts[:0], 0), x.rows[:0], x.misquotes[:0]
}

// add indexes up to indexSize more bytes.
func (x *index) add(text []byte) {
	whole := len(text) / blockSize
	blocks := x.blocks[:whole]
	x.nonASCII = classify(blocks, text, x.separator) || x.nonASCII
	for i := range blocks {
		m := &blocks[i]
		if m.quotes == 0 && x.state <= cellStart && !x.padded {
			x.state = state((m.separators|m.breaks)>>topBit) * cellStart
			continue
		}
		x.hasQuotes = true
		if block := text[i*blockSize:][:blockSize]; !x.findEnds(m, block) {
			*m = x.findEndsByMachine(block, x.size+i*blockSize)
		}
	}
	if rest := text[whole*blockSize:]; len(rest) > 0 {
		x.hasQuotes = true
		blocks = append(blocks, x.findEndsByMachine(rest, x.size+whole*blockSize))
	}
	x.starts, x.rows = appendEnds(x.starts, x.rows, blocks, x.size)
	x.size += len(text)
}

// findEnds removes from m the separators and breaks that are within quotes, and moves to the
// state after the block. It returns false, with no change, if the block needs the machine.
func (x *index) findEnds(m *masks, block []byte) bool {
	if x.padded && block[topBit] == ' ' {
		return false
	}
	if x.state == escaped || x.escape != 0 && bytes.IndexByte(block, x.escape) >= 0 {
		return false
	}
	inside := prefixParity(m.quotes) ^ -bit(x.state == quoted)
	ends := (m.separators | m.breaks) &^ inside
	opens, closes := m.quotes&inside, m.quotes&^inside
	afterEnd, afterClose := ends<<1|bit(x.state == cellStart), closes<<1|bit(x.state == closing)
	if opens&^(afterEnd|afterClose)|afterClose&^(ends|opens) != 0 {
		return false
	}
	if opens&afterClose|m.breaks&inside != 0 {
		x.hasEscapes = true
	}
	x.state = state(ends>>topBit)*cellStart | state(inside>>topBit)*quoted | state(closes>>topBit)*closing
	m.separators, m.breaks = m.separators&ends, m.breaks&ends
	return true
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// prefixParity sets each bit at which, counting from the lowest, an odd number of m's have been set.
func prefixParity(m uint64) uint64 {
	m ^= m << 1
	m ^= m << 2
	m ^= m << 4
	m ^= m << 8
	m ^= m << 16
	return m ^ m<<32
}

// findEndsByMachine is findEnds for any text of up to a block, which is at that position.
func (x *index) findEndsByMachine(text []byte, position int) (m masks) {
	s := x.state
	for i, b := range text {
		before := s
		s = x.machine[s][b]
		switch {
		case s == rowEnd:
			m.breaks |= 1 << i
			s = cellStart
		case s == cellStart && b == x.separator:
			m.separators |= 1 << i
		case before == closing && s == bare:
			x.addMisquote(position + i)
		case before == closing && s == quoted, s == escaped, b == '\r':
			x.hasEscapes = true
		}
		if b >= utf8.RuneSelf {
			x.nonASCII = true
		}
	}
	x.state = s
	return m
}

// endRow ends the last row as a line break would, even within quotes.
func (x *index) endRow() {
	if x.state == quoted || x.state == escaped {
		x.addMisquote(x.size)
	}
	x.rows, x.starts = append(x.rows, int32(len(x.starts))), append(x.starts, int32(x.size+1))
}

func (x *index) addMisquote(position int) {
	x.misquotes, x.hasEscapes = append(x.misquotes, int32(position)), true
}
