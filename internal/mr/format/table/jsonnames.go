package table

import (
	"encoding/binary"

	"github.com/heddle/heddle/internal/mr/format/jsonscan"
)

// A memberPrefix is the text from an object's opening brace, or from the end of a value, to the
// start of the next value. Here there are two:
//
//	{"id": 1, "shop": "a"}
//	------- ----------
//
// Most objects have the names of the one before, in the same order and with the same spaces. So
// each prefix remembers which came next. One comparison then checks the comma, the name and the
// colon, and finds the field. If that fails, the next guess is the last prefix that started with
// the same few bytes. Only then is the text scanned and looked up.
type memberPrefix struct {
	text string
	// words has the text if it is short, and masks has ones where it is.
	words, masks [2]uint64
	next         *memberPrefix

	name string
	// matches are the fields that the name matches best, and likeness is how well.
	matches  []int
	likeness uint8
	// unwanted says that the value is only to be checked.
	unwanted bool
	// field, which has that index, is the one match if the value need not wait.
	field *jsonField
	index int
}

const shortPrefix = 16

// isShortAt is a quicker isAt that says no for a long prefix, and near the text's end.
func (p *memberPrefix) isShortAt(text []byte, at int) bool {
	if len(text)-at <= shortPrefix {
		return false
	}
	b := (*[shortPrefix + 1]byte)(text[at:])
	return binary.LittleEndian.Uint64(b[:])&p.masks[0] == p.words[0] &&
		binary.LittleEndian.Uint64(b[8:])&p.masks[1] == p.words[1] && b[len(p.text)] > ' '
}

// isAt reports whether the prefix is at an offset, with no more spaces after it.
func (p *memberPrefix) isAt(text []byte, at int) bool {
	end := at + len(p.text)
	return end < len(text) && text[end] > ' ' && string(text[at:end]) == p.text
}

// hashOfStart hashes a text's first eight bytes, or fewer up to a colon.
func hashOfStart(text []byte) uint8 {
	if len(text) < 8 {
		return 0
	}
	const eachByte, oddConstant = 0x0101010101010101, 0x9e3779b97f4a7c15
	w := binary.LittleEndian.Uint64(text)
	zeroAtColons := w ^ ':'*eachByte
	colons := (zeroAtColons - eachByte) &^ zeroAtColons & (0x80 * eachByte)
	return uint8(w & (colons ^ (colons - 1)) * oddConstant >> 56)
}

// findPrefix returns the prefix at an offset and its end, or else nil and the object's end.
func (o *jsonObject) findPrefix(text []byte, at int, previous *memberPrefix) (_ *memberPrefix, end int, _ error) {
	if at < len(text) && text[at] == '}' {
		return nil, at + 1, o.checkEnd(text, at+1)
	} else if p := previous.next; p != nil && p.isAt(text, at) {
		return p, at + len(p.text), nil
	}
	recent := &o.recent[hashOfStart(text[at:])]
	if p := *recent; p != nil && p.isAt(text, at) && (p.text[0] == '{') == (previous == &o.start) {
		previous.next = p
		return p, at + len(p.text), nil
	}
	p, end, err := o.scanPrefix(text, at, previous == &o.start)
	if p != nil && p.text != "" {
		previous.next, *recent = p, p
	}
	return p, end, err
}

// scanPrefix is findPrefix without guesses. A prefix that is not to be remembered has no text.
func (o *jsonObject) scanPrefix(text []byte, at int, first bool) (_ *memberPrefix, end int, _ error) {
	var start int
	var more bool
	if first {
		start, more = jsonscan.First(text, at)
	} else {
		start, more = jsonscan.Next(text, at, '}')
	}
	if !more {
		return nil, start, o.checkEnd(text, start)
	}
	nameEnd, end := jsonscan.Name(text, start)
	if end == jsonscan.Invalid {
		return nil, 0, errJSONSyntax
	}
	p := o.prefixes[string(text[at:end])]
	if p == nil {
		name, err := unquote(text[start:nameEnd])
		if err != nil {
			return nil, 0, err
		}
		p = o.match(string(name))
		const mostPrefixes, longestPrefix = 1 << 12, 1 << 8
		if len(o.prefixes) == mostPrefixes || end-at > longestPrefix {
			return p, end, nil
		}
		p.setText(string(text[at:end]))
		o.prefixes[p.text] = p
	}
	return p, end, nil
}

func (p *memberPrefix) setText(text string) {
	p.text = text
	if len(text) > shortPrefix {
		// No word equals this under a mask of zeros.
		p.words[0] = 1
		return
	}
	for i := range len(text) {
		p.words[i/8] |= uint64(text[i]) << (i % 8 * 8)
		p.masks[i/8] |= 0xff << (i % 8 * 8)
	}
}

// match returns a prefix without text. As in [Find], a name belongs to the fields that it matches best.
func (o *jsonObject) match(name string) *memberPrefix {
	p := &memberPrefix{name: name}
	for i := range o.fields {
		if like := uint8(likeness(name, o.fields[i].column.Name)); like > p.likeness {
			p.matches, p.likeness = []int{i}, like
		} else if like == p.likeness && like > 0 {
			p.matches = append(p.matches, i)
		}
	}
	p.unwanted = len(p.matches) == 0 && !o.stated
	for _, i := range p.matches {
		f := &o.fields[i]
		if f.best > 0 && f.best < p.likeness {
			// From now on the worse name waits, as "_id" should where "id" follows.
			clear(o.prefixes)
			clear(o.recent[:])
			o.start.next = nil
		}
		f.best = max(f.best, p.likeness)
		if len(p.matches) == 1 && !f.waits && f.best == p.likeness {
			p.field, p.index = f, i
		}
	}
	return p
}
