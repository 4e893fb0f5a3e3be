package logformat

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/lazy"
)

// LongestFileName bounds the escaped path of a file in a log folder, so that its stored name fits any file system.
const LongestFileName = 120

// An ID names one log of one container: a stream, or else a file in its log folder.
type ID struct {
	Container uint64
	Stream    heddlev1.LogStream
	File      string
}

// IDOf names the log that a chunk belongs to.
func IDOf(chunk *heddlev1.LogChunk) ID {
	return ID{chunk.GetContainerId(), chunk.GetStream(), chunk.GetFile()}
}

// Compare puts logs in order of container, and a container's streams before its files.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Container, other.Container), strings.Compare(id.File, other.File), cmp.Compare(id.Stream, other.Stream))
}

// Title is "stdout", "stderr", or as in "file syslog". A file may be named stdout too.
func (id ID) Title() string {
	switch {
	case id.File != "":
		return "file " + id.File
	case id.Stream == heddlev1.LogStream_LOG_STREAM_STDERR:
		return "stderr"
	default:
		return "stdout"
	}
}

// ValidFileName reports whether a file in a log folder can be stored and shown under its path.
func ValidFileName(name string) bool {
	return name != "" && len(url.QueryEscape(name)) <= LongestFileName && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

// StoredName is a log's name in its application's folder of the cluster store, as in
// "12_node-1.stderr" or "12_node-1=gc%2Fyoung.txt.log".
func (id ID) StoredName(node string) string {
	if id.File != "" {
		return fmt.Sprintf("%d_%s=%s.log", id.Container, node, url.QueryEscape(id.File))
	}
	return fmt.Sprintf("%d_%s.%s", id.Container, node, id.Title())
}

var storedName = lazy.Regexp(`^(\d+)_(.+)(?:\.(stdout|stderr)|=([^=]+)\.log)$`)

// ParseStoredName reads what [ID.StoredName] gave.
func ParseStoredName(name string) (id ID, node string, ok bool) {
	parts := storedName().FindStringSubmatch(name)
	if parts == nil {
		return ID{}, "", false
	}
	id.Container, _ = strconv.ParseUint(parts[1], 10, 64) // Too great a number only sorts last.
	switch parts[3] {
	case "stdout":
		id.Stream = heddlev1.LogStream_LOG_STREAM_STDOUT
	case "stderr":
		id.Stream = heddlev1.LogStream_LOG_STREAM_STDERR
	default:
		id.File, _ = url.QueryUnescape(parts[4]) // An error leaves it empty.
	}
	return id, parts[2], parts[3] != "" || ValidFileName(id.File)
}
