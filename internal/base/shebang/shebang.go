// Package shebang explains why a script's #! line keeps it from running, since
// the kernel says only that the script does not exist.
package shebang

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// headSize is as much of a program as the kernel reads to recognise it.
const headSize = 256

// A Head is the start of a program.
type Head string

// Read returns the start of the file at path, or nothing if it cannot be read.
func Read(path string) Head {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, headSize)) // A hint can do without the rest.
	return Head(head)
}

// IsBinary reports whether the program is not text.
func (h Head) IsBinary() bool { return strings.Contains(string(h), "\x00") }

// Fault says what is wrong with the #! line, in words that follow "its first
// line", or else nothing. Exists looks for a path, and onPath for env's argument.
func (h Head) Fault(exists, onPath func(name string) bool) string {
	line, _, _ := strings.Cut(string(h), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	const missing = "names the interpreter %s, which is missing on this node"
	switch {
	case !isScript || len(words) == 0:
		return ""
	case strings.HasSuffix(line, "\r"):
		return "ends in CRLF, so the carriage return is taken for part of its interpreter's command: convert the file to LF line endings"
	case !exists(words[0]):
		return fmt.Sprintf(missing, words[0])
	case filepath.Base(words[0]) == "env" && len(words) == 2 && !onPath(words[1]):
		return fmt.Sprintf(missing, words[1])
	default:
		return ""
	}
}
