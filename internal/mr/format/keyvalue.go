package format

import "bytes"

// CutKey splits a line at its nth separator. With fewer separators than that,
// the whole line is the key and the value is empty.
func CutKey(line, separator []byte, n int) (key, value []byte) {
	rest := line
	for range n {
		i := bytes.Index(rest, separator)
		if i < 0 {
			return line, nil
		}
		key, rest = line[:len(line)-len(rest)+i], rest[i+len(separator):]
	}
	return key, rest
}
