// Package hive spells, reads and filters the key=value folders of a partitioned table.
package hive

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// Null is how a folder spells a null.
const Null = "__HIVE_DEFAULT_PARTITION__"

// Folder names the folder of a value. As in Hive and Spark, an empty one is null.
func Folder(key, value string) string {
	switch value {
	case "":
		return escape(key) + "=" + Null
	case Null:
		return escape(key) + "=%5F" + Null[1:]
	case "NULL": // DuckDB's spelling of null
		return escape(key) + "=%4EULL"
	default:
		return escape(key) + "=" + escape(value)
	}
}

// special has the characters that Hive's FileUtils.escapePathName escapes.
var special = func() (set [256]bool) {
	for c := range set {
		set[c] = c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", byte(c)) >= 0
	}
	return set
}()

func escape(text string) string {
	plain := 0
	for plain < len(text) && !special[text[plain]] {
		plain++
	}
	if plain == len(text) {
		return text
	}
	const digits = "0123456789ABCDEF"
	escaped := make([]byte, 0, 64)
	for _, c := range []byte(text) {
		if special[c] {
			escaped = append(escaped, '%', digits[c>>4], digits[c&15])
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// unescape differs from a URL's in that a '%' with no two digits after it stands for itself.
func unescape(text string) string {
	pieces := strings.Split(text, "%")
	for i := 1; i < len(pieces); i++ {
		if c, _ := hex.DecodeString(pieces[i][:min(2, len(pieces[i]))]); len(c) == 1 {
			pieces[i] = string(c) + pieces[i][2:]
		} else {
			pieces[i] = "%" + pieces[i]
		}
	}
	return strings.Join(pieces, "")
}

// IsFolder reports whether a folder's name is key=value.
func IsFolder(name string) bool { return strings.IndexByte(name, '=') > 0 }

// Columns returns what the folders in a file's path say, outermost first. Of two with one key, the inner counts.
func Columns(file string) (columns []table.Constant) {
	for name := range strings.SplitSeq(file[:max(0, strings.LastIndexByte(file, '/'))], "/") {
		if !IsFolder(name) {
			continue
		}
		key, value, _ := strings.Cut(name, "=")
		column := constant(unescape(key), value)
		columns = append(slices.DeleteFunc(columns, func(c table.Constant) bool { return c.Name == column.Name }), column)
	}
	return columns
}

func constant(name, escaped string) table.Constant {
	if escaped == Null {
		return table.Constant{Name: name, Null: true}
	}
	text := unescape(escaped)
	return table.Constant{Name: name, Text: text, Quoted: text != escaped && (text == "NULL" || text == `\N`)}
}
