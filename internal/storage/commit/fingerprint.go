package commit

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path"

	"github.com/heddle/heddle/internal/base/lazy"
)

// A fingerprint identifies the names and sizes of an output's files, in any order.
//
// It is stored as the name of an empty file beside the success marker. A list in
// a file would end up in the results of "cat OUT/*" and "hadoop fs -getmerge".
type fingerprint uint64

var fingerprintName = lazy.Regexp(`^\.files-[0-9a-f]{16}$`)

// IsMarker reports whether a name in an output is one of the two empty files
// that publishing adds to those of the tasks.
func IsMarker(name string) bool { return name == SuccessMarker || fingerprintName().MatchString(name) }

// fingerprintOf is the XOR of the files' hashes, so one file can be taken out again.
func fingerprintOf(files ...File) (f fingerprint) {
	for _, file := range files {
		if !dispensable(file.Name) {
			hash := sha256.Sum256(fmt.Appendf(nil, "%d %s", file.Size, file.Name))
			f ^= fingerprint(binary.BigEndian.Uint64(hash[:]))
		}
	}
	return f
}

func (f fingerprint) fileName() string { return fmt.Sprintf(".files-%016x", uint64(f)) }

// dispensable files are markers, a job's rejected records, and what Hadoop and
// the Finder leave about. They may come and go.
func dispensable(name string) bool {
	return IsMarker(name) || rejectedName().MatchString(name) || systemFileName().MatchString(path.Base(name))
}
