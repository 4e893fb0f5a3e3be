package csvfile

import (
	"bytes"
	"math/bits"
	"slices"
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
	// misquoted has the numbers of the rows with text after a closing quote, or with none.
	misquoted []int
	// Unless hasEscapes is set, a quoted cell is just the text between its first and last bytes.
	hasEscapes bool
	nonASCII   bool

	blocks [batchSize / blockSize]masks
}

func (x *index) reset() {
	x.size, x.state, x.hasEscapes, x.nonASCII = 0, cellStart, false, false
	x.starts, x.rows, x.misquoted = append(x.starts[:0], 0), x.rows[:0], x.misquoted[:0]
}

// add indexes up to batchSize more bytes.
func (x *index) add(text []byte) {
	blocks := x.blocks[:len(text)/blockSize]
	x.nonASCII = classify(blocks, text, x.separator) || x.nonASCII
	for i := range blocks {
		m, block := &blocks[i], text[i*blockSize:][:blockSize]
		if !x.findEnds(m, block) {
			x.addByMachine(block)
			continue
		}
		x.addEnds(m.separators|m.breaks, m.breaks)
	}
	x.addByMachine(text[len(blocks)*blockSize:])
}

// findEnds removes from m the separators and breaks that are within quotes, and moves to the
// state after the block. It returns false, with no change, if the block needs the machine.
func (x *index) findEnds(m *masks, block []byte) bool {
	const top = blockSize - 1
	if x.padded && block[top] == ' ' {
		return false
	}
	if m.quotes == 0 && x.state <= cellStart {
		x.state = state((m.separators|m.breaks)>>top) * cellStart
		return true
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
	x.state = state(ends>>top)*cellStart | state(inside>>top)*quoted | state(closes>>top)*closing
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

// addEnds takes a block's ends of cells, and those of them that end rows. It stores more
// positions than there are and then drops the rest, which is faster than a branch for each.
func (x *index) addEnds(ends, breaks uint64) {
	cells, rows := len(x.starts), len(x.rows)
	x.starts, x.rows = slices.Grow(x.starts, blockSize), slices.Grow(x.rows, blockSize)
	x.rows = x.rows[:rows+bits.OnesCount64(breaks)]
	for out := x.rows[rows : rows+blockSize]; ; out = out[1:] {
		out[0] = int32(cells - 1 + bits.OnesCount64(ends&(breaks^(breaks-1))))
		breaks &= breaks - 1
		if breaks == 0 {
			break
		}
	}
	x.starts = x.starts[:cells+bits.OnesCount64(ends)]
	after := int32(x.size + 1)
	for out := x.starts[cells : cells+blockSize]; ends != 0; out = out[4:] {
		_ = out[3]
		out[0], ends = after+int32(bits.TrailingZeros64(ends)), ends&(ends-1)
		out[1], ends = after+int32(bits.TrailingZeros64(ends)), ends&(ends-1)
		out[2], ends = after+int32(bits.TrailingZeros64(ends)), ends&(ends-1)
		out[3], ends = after+int32(bits.TrailingZeros64(ends)), ends&(ends-1)
	}
	x.size += blockSize
}

func (x *index) addByMachine(text []byte) {
	s := x.state
	for i, b := range text {
		before := s
		s = x.machine[s][b]
		switch {
		case s == rowEnd:
			x.rows = append(x.rows, int32(len(x.starts)))
			s = cellStart
			fallthrough
		case s == cellStart && b == x.separator:
			x.starts = append(x.starts, int32(x.size+i+1))
		case before == closing && s == bare:
			x.setMisquoted()
		case before == closing && s == quoted, s == escaped, b == '\r':
			x.hasEscapes = true
		}
		if b >= utf8.RuneSelf {
			x.nonASCII = true
		}
	}
	x.size, x.state = x.size+len(text), s
}

// endRow ends the last row as a line break would, even within quotes.
func (x *index) endRow() {
	if x.state == quoted || x.state == escaped {
		x.setMisquoted()
	}
	x.rows, x.starts = append(x.rows, int32(len(x.starts))), append(x.starts, int32(x.size+1))
}

func (x *index) setMisquoted() {
	x.misquoted, x.hasEscapes = append(x.misquoted, len(x.rows)), true
}
