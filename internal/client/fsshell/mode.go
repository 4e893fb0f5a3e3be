package fsshell

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

const stickyBit = 0o1000

// A modeChange gives a file's new permissions.
type modeChange func(fs.FileMode) fs.FileMode

func modeBits(mode fs.FileMode) uint64 {
	if mode&fs.ModeSticky != 0 {
		return uint64(mode.Perm()) | stickyBit
	}
	return uint64(mode.Perm())
}

func fileMode(bits uint64) fs.FileMode {
	if bits&stickyBit != 0 {
		return fs.FileMode(bits).Perm() | fs.ModeSticky
	}
	return fs.FileMode(bits).Perm()
}

// parseMode reads an octal mode, or clauses such as "u+x,go-w". As in Hadoop, of
// two clauses about one class of users only the later counts.
func parseMode(text string) (modeChange, error) {
	if octal := regexp.MustCompile(`^\s*\+?([01]?[0-7]{3})\s*$`).FindStringSubmatch(text); octal != nil {
		bits, err := strconv.ParseUint(octal[1], 8, 10)
		return func(fs.FileMode) fs.FileMode { return fileMode(bits) }, err
	}
	// Of several operators in a row, the last counts.
	pattern := regexp.MustCompile(`^\s*([ugoa]*)[-+=]*([-+=])([rwxXt]+)\s*$`)
	var clauses [][]string
	for _, clause := range regexp.MustCompile(`,[,\s]*`).Split(strings.TrimRight(text, ", "), -1) {
		match := pattern.FindStringSubmatch(clause)
		if match == nil {
			return nil, fmt.Errorf("mode '%s' does not match the expected pattern", text)
		}
		clauses = append(clauses, match[1:])
	}
	return func(mode fs.FileMode) fs.FileMode {
		old := modeBits(mode)
		bits := old
		rights := map[rune]uint64{'r': 0o444, 'w': 0o222, 'x': 0o111, 't': stickyBit}
		if mode.IsDir() || bits&0o111 != 0 {
			rights['X'] = 0o111
		}
		for _, clause := range clauses {
			who := union(cmp.Or(clause[0], "a"), map[rune]uint64{'u': 0o700, 'g': 0o070, 'o': 0o1007, 'a': 0o1777})
			bits = bits&^who | old&who
			switch what := union(clause[2], rights) & who; clause[1] {
			case "+":
				bits |= what
			case "-":
				bits &^= what
			default:
				bits = bits&^who | what
			}
		}
		return fileMode(bits)
	}, nil
}

func union(letters string, meanings map[rune]uint64) (bits uint64) {
	for _, letter := range letters {
		bits |= meanings[letter]
	}
	return bits
}

// permissions writes a mode as "rwxr-xr-x".
func permissions(mode fs.FileMode) string {
	text := mode.Perm().String()[1:]
	switch {
	case mode&fs.ModeSticky == 0:
		return text
	case mode&1 != 0:
		return text[:8] + "t"
	default:
		return text[:8] + "T"
	}
}
