package submit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// settleTime is the coarsest tick of a file system's clock. A file that changed
// more recently could change again and keep its time.
const settleTime = 2 * time.Second

// A digestMemo keeps a large file's digest from one command to the next, since
// hashing a job's executable takes half as long as running a small job. The
// zero value keeps nothing.
type digestMemo struct {
	path string
	// version holds the inode's change time, which no program can set back.
	version string
}

// memoFor takes the size of what is shipped of the file, which tells a stripped executable from a whole one.
func memoFor(file *os.File, shipped int64, now time.Time) digestMemo {
	var stat unix.Stat_t
	cache, err := os.UserCacheDir()
	if err != nil || unix.Fstat(int(file.Fd()), &stat) != nil ||
		stat.Size < int64(largeFile) || now.Sub(time.Unix(stat.Ctim.Unix())) < settleTime {
		return digestMemo{}
	}
	// All files share 256 memos, so the folder needs no cleaning.
	slot := fmt.Sprintf("%02x", sha256.Sum256([]byte(file.Name()))[0])
	return digestMemo{
		path:    filepath.Join(cache, "heddle", "digests", slot),
		version: fmt.Sprintln(stat.Dev, stat.Ino, shipped, stat.Mtim.Nano(), stat.Ctim.Nano()),
	}
}

// load is empty unless this version of the file has been stored.
func (m digestMemo) load() string {
	content, _ := os.ReadFile(m.path)
	if digest, same := strings.CutPrefix(string(content), m.version); same && len(digest) == 2*sha256.Size {
		return digest
	}
	return ""
}

// store may fail, at the cost of hashing the file again.
func (m digestMemo) store(digest string) {
	if m.path != "" && os.MkdirAll(filepath.Dir(m.path), 0o700) == nil {
		_ = renameio.WriteFile(m.path, []byte(m.version+digest), 0o600)
	}
}
