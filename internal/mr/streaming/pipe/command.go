package pipe

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/base/shebang"
)

// Split cuts a command line into words as Hadoop does. Only a space separates
// them. Quotes protect spaces and the other quote, and also end a word. Empty
// words are dropped, and nothing else is special.
func Split(line string) (words []string) {
	for line != "" {
		var word string
		if quote := line[:1]; quote == `"` || quote == "'" {
			word, line, _ = strings.Cut(line[1:], quote)
		} else if i := strings.IndexAny(line, ` "'`); i >= 0 {
			word, line = line[:i], strings.TrimLeft(line[i:], " ")
		} else {
			word, line = line, ""
		}
		if word != "" {
			words = append(words, word)
		}
	}
	return words
}

// ShellHint explains, if line looks written for a shell, how to get one. Plain
// sh would report only the last command's failure.
func ShellHint(line string) string {
	words := Split(line)
	operator := slices.IndexFunc(words, func(word string) bool {
		quoted := strings.Contains(line, `'`+word) || strings.Contains(line, `"`+word)
		redirect := strings.IndexAny(strings.TrimLeft(word, "12"), "<>") == 0
		return !quoted && (redirect || word == "&&" || strings.ContainsAny(word, "|;"))
	})
	if operator < 0 {
		return ""
	}
	quote := "'"
	if strings.Contains(line, quote) {
		quote = `"`
	}
	return fmt.Sprintf("No shell is used, so %q is an ordinary argument. To use one, write: bash -eo pipefail -c %s",
		words[operator], quote+line+quote)
}

// locate finds a program in the working directory, then on the command's PATH,
// then on our own, which is the only one that Hadoop searches.
func (c Command) locate(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	local := "./" + name
	if info, err := os.Stat(c.resolve(local)); err == nil && !info.IsDir() {
		if info.Mode()&0o100 == 0 {
			_ = os.Chmod(c.resolve(local), info.Mode()|0o111) // if this fails, so does the start
		}
		return local, nil
	}
	if !strings.Contains(name, "/") {
		for _, dir := range append(filepath.SplitList(c.Getenv("PATH")), filepath.SplitList(os.Getenv("PATH"))...) {
			path := filepath.Clean(dir) + "/" + name
			if _, err := exec.LookPath(c.resolve(path)); err == nil {
				return path, nil
			}
		}
	}
	return "", errors.New("it is neither in the task's directory nor on PATH; ship it with -files and call it by its base name")
}

// resolve returns our name for a path that the command would use.
func (c Command) resolve(path string) string {
	if c.Dir == "" || filepath.IsAbs(path) {
		return path
	}
	return c.Dir + "/" + path
}

// Getenv returns the value that the command would see for a variable.
func (c Command) Getenv(name string) string {
	for _, entry := range slices.Backward(c.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (c Command) isBinary(path string) bool { return shebang.Read(c.resolve(path)).IsBinary() }

// scriptHint explains a first line that keeps a script from running.
func (c Command) scriptHint(path string) string {
	exists := func(path string) bool {
		_, err := os.Stat(c.resolve(path))
		return err == nil
	}
	onPath := func(name string) bool {
		_, err := c.locate(name)
		return err == nil
	}
	if fault := shebang.Read(c.resolve(path)).Fault(exists, onPath); fault != "" {
		return fmt.Sprintf("The first line of %s %s.", path, fault)
	}
	return ""
}
