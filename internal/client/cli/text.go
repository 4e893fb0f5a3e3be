package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/heddle/heddle/internal/base/lazy"
)

// Text makes s safe for a terminal. Lines and tabs stay; what else could move
// the cursor, retitle the window or reverse the text is written as an escape.
func Text(s string) string {
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t")
}

// Line is [Text] for what must stay within one line or table cell.
func Line(s string) string { return escape(s, "") }

func escape(s, kept string) string {
	var safe strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, s[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(kept, r):
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			safe.WriteString(s[:size])
		}
		s = s[size:]
	}
	return safe.String()
}

// IsTerminal reports whether w is a terminal that can redraw lines.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Count puts a number before a regular noun, as in "1 node" and "3 nodes".
func Count[N int | uint32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Enum gives a protobuf enum's value as the command line spells it:
// APPLICATION_STATE_RUNNING is "running".
func Enum(value fmt.Stringer) string {
	name := value.String()
	return strings.ToLower(name[strings.LastIndex(name, "_")+1:])
}

// Duration rounds d to what a reader cares about.
func Duration(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

var plainWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// ShellWord quotes s, if need be, for a command that the user may paste.
func ShellWord(s string) string {
	if plainWord().MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(Line(s), "'", `'\''`) + "'"
}
